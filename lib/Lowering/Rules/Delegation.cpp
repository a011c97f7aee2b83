#include "Lowering/Rules/Delegation.h"

#include "Dialect/TF/Ops.h"
#include "Lowering/Rules/RuleTable.h"
#include "mlir/IR/OwningOpRef.h"

namespace statelift::lowering {
namespace {

Exprs applyRule(StringRef name, const Exprs &inputs, ArrayRef<DType> declared,
                ArrayRef<NamedAttribute> attributes, bool widen) {
  Emitter &emit = inputs.front().emitter();
  auto types = llvm::map_to_vector(
      declared, [&](DType dtype) -> Type { return emit.type(dtype, {}); });
  // The op only carries its name and its attributes, and is in no block.
  OpBuilder detached(emit.builder.getContext());
  mlir::OwningOpRef<Operation *> op =
      tf::create(detached, emit.loc, name, {}, types, attributes);
  Node node(*op, {inputs.begin(), inputs.end()}, emit, widen);
  Exprs tensors;
  for (const Lowered &result : RuleTable::get().find(name)->lower(node).values)
    tensors.push_back(result.tensor(emit));
  return tensors;
}

} // namespace

Delegate &Delegate::with(StringRef key, Attribute value) {
  // The rule reports an attribute that a damaged file lacks.
  if (value)
    attributes.emplace_back(key, value);
  return *this;
}

Delegate &Delegate::passing(ArrayRef<StringRef> keys) {
  for (StringRef key : keys)
    with(key, n.attr(key));
  return *this;
}

Exprs Delegate::results(const Exprs &inputs) const {
  return applyRule(name, inputs, inputs.front().dtype(), attributes,
                   /*widen=*/false);
}

Exprs lowerAs(StringRef name, const Exprs &inputs, ArrayRef<DType> results,
              ArrayRef<NamedAttribute> attributes) {
  Exprs tensors = applyRule(name, inputs, results, attributes,
                            RuleTable::get().find(name)->widens);
  for (auto [tensor, dtype] : llvm::zip_equal(tensors, results))
    tensor = convert(tensor, dtype);
  return tensors;
}

} // namespace statelift::lowering
