#include "Lowering/Boundaries.h"

#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"

namespace statelift::lowering {
namespace {

/// Visits each floating tensor of `values` that may have a derivative, with the
/// position of the value that it belongs to.
void forEachVarying(std::vector<Lowered> &values, bool constantsVary,
                    function_ref<void(Expr &, int64_t)> visit) {
  for (auto [position, value] : llvm::enumerate(values))
    forEachLeaf(value, [&](Lowered &leaf) {
      if (leaf.value && isFloat(partOf(leaf.dtype)) &&
          (constantsVary || !leaf.value.isKnown()))
        visit(leaf.value, static_cast<int64_t>(position));
    });
}

bool isPlainData(Attribute value) {
  if (auto list = dyn_cast<ArrayAttr>(value))
    return llvm::all_of(list, isPlainData);
  return isa<IntegerAttr, FloatAttr, StringAttr>(value);
}

DictionaryAttr plainAttributesOf(Operation *op) {
  NamedAttrList plain;
  for (NamedAttribute each : op->getAttrDictionary())
    if (isPlainData(each.getValue()))
      plain.push_back(each);
  return plain.getDictionary(op->getContext());
}

} // namespace

std::vector<Lowered> withBoundaries(Emitter &emit, Operation *op,
                                    std::vector<Lowered> inputs,
                                    LowerOp lower) {
  auto name = op->getAttrOfType<StringAttr>(kBoundaries);
  if (!name)
    return lower(std::move(inputs));
  OpBuilder &builder = emit.builder;

  SmallVector<Value> given;
  SmallVector<int64_t> inputPositions;
  std::vector<Lowered> entered = inputs;
  forEachVarying(
      entered, /*constantsVary=*/false, [&](Expr &x, int64_t position) {
        Value value = given.emplace_back(emit.pack(x));
        inputPositions.push_back(position);
        x = emit.unpack(
            tf::create(
                builder, emit.loc, "IdentityN", value, value.getType(),
                {{"op", name}, {"input", builder.getI64IntegerAttr(position)}})
                ->getResult(0));
      });
  std::vector<Lowered> results = lower(std::move(entered));

  bool constantsVary = name == kCustomGradientBoundaries;
  SmallVector<Value> operands;
  SmallVector<int64_t> outputPositions;
  if (!given.empty())
    forEachVarying(results, constantsVary, [&](Expr &x, int64_t position) {
      operands.push_back(emit.pack(x));
      outputPositions.push_back(position);
    });
  if (operands.empty())
    return results;

  // A derivative also reads the inputs that it is not taken in, such as axes.
  for (auto [position, input] : llvm::enumerate(inputs))
    if (input.form == Lowered::Form::Tensor &&
        !llvm::is_contained(inputPositions, static_cast<int64_t>(position))) {
      given.push_back(emit.pack(input.tensor(emit)));
      inputPositions.push_back(static_cast<int64_t>(position));
    }
  auto types = llvm::to_vector(ValueRange(operands).getTypes());
  operands.append(given);
  Operation *exit =
      tf::create(builder, emit.loc, "IdentityN", operands, types,
                 {{"op", name},
                  {"node", builder.getStringAttr(describe(emit.loc))},
                  {"attributes", plainAttributesOf(op)},
                  {"inputs", builder.getI64ArrayAttr(inputPositions)},
                  {"outputs", builder.getI64ArrayAttr(outputPositions)}});
  unsigned next = 0;
  forEachVarying(results, constantsVary, [&](Expr &x, int64_t) {
    x = emit.unpack(exit->getResult(next++));
  });
  return results;
}

} // namespace statelift::lowering
