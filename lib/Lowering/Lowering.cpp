#include "Lowering/Lowering.h"

#include "Base/ProcessForks.h"
#include "Dialect/Statelift/Ops.h"
#include "IR/Diagnostics.h"
#include "Lowering/FunctionLowering.h"
#include "Lowering/Rules/Guesses.h"
#include "Sizes/SizeSpace.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift {
namespace {

using namespace lowering;

/// Returns the indices of one argument's strings. `numbered` counts the strings
/// of the earlier arguments, and is advanced. Index 0 is the empty string.
Expr positionsOf(Emitter &emit, const Sizes &shape, Size &numbered) {
  Size count = shape.product();
  require(numbered + count < INT32_MAX, ErrorKind::Unsupported,
          "there are too many strings");
  Expr first =
      emit.number(std::exchange(numbered, numbered + count) + 1, DType::Int32);
  return reshape(emit.iota(count, 0) + first, shape);
}

std::vector<Lowered> lowerBody(Emitter &emit, func::FuncOp function,
                               ArrayRef<Lowered> inputs) {
  Operation *main = emit.builder.getBlock()->getParentOp();
  try {
    return FunctionLowering(emit).lowerBlock(function.front(), inputs);
  } catch (const NeedsArguments &) {
    throw;
  } catch (const NotStatic &) {
    throw;
  } catch (const Error &error) {
    rethrowIfTransient(error);
    blameGuesses(main, error);
    throw;
  }
}

/// Sizes that guards have fixed, or made equal, since a type was made now get
/// one spelling, so that equal types are the same type.
void settleTypes(func::FuncOp main) {
  if (!SizeSpace::find())
    return;
  auto settle = [&](Value value) {
    if (cast<RankedTensorType>(value.getType()).getEncoding())
      value.setType(
          tensorType(main.getContext(), dtypeOf(value), sizesOf(value)));
  };
  main.walk([&](Block *block) {
    llvm::for_each(block->getArguments(), settle);
    for (Operation &op : *block) {
      llvm::for_each(op.getResults(), settle);
      op.removeAttr(kFromSizes);
    }
  });
}

} // namespace

OwningOpRef<func::FuncOp>
lowerToStableHLO(func::FuncOp function, ArrayRef<ArgumentSpec> arguments,
                 std::optional<ArrayRef<Tensor>> samples) {
  ForkBarrier barrier;
  Builder builder(function.getContext());
  OwningOpRef<func::FuncOp> main = func::FuncOp::create(
      function.getLoc(), "main", builder.getFunctionType({}, {}));
  Block &body = *main->addEntryBlock();
  Emitter emit(body);
  emit.samples = samples;
  std::function<std::string()> unused;
  llvm::SaveAndRestore naming(
      SizeSpace::find() ? SizeSpace::current().describeCause : unused,
      std::function<std::string()>([&] { return describe(emit.loc); }));
  std::vector<Lowered> inputs;
  Size numStrings = 0;
  for (const ArgumentSpec &spec : arguments) {
    if (spec.dtype == DType::String) {
      body.addArgument(emit.type(DType::Int32, 0), emit.loc);
      inputs.emplace_back(positionsOf(emit, spec.shape, numStrings));
      continue;
    }
    Value argument =
        body.addArgument(emit.type(spec.dtype, spec.shape), emit.loc);
    if (spec.elements)
      inputs.emplace_back(
          reshape(emit.vector(*spec.elements, spec.dtype), spec.shape));
    else if (spec.last)
      inputs.emplace_back(
          concat({sliceAxis({emit, argument}, 0, 0, spec.shape[0] - 1),
                  emit.vector(*spec.last, spec.dtype)},
                 0));
    else
      inputs.emplace_back(spec.value ? emit.constant(spec.value)
                                     : emit.unpack(argument));
  }

  SmallVector<Value> results;
  for (const Lowered &result : lowerBody(emit, function, inputs)) {
    require(result.form == Lowered::Form::Tensor, ErrorKind::Unsupported,
            "a string, a list or an optional cannot be an output or a "
            "variable's value");
    results.push_back(emit.pack(result.tensor(emit)));
  }
  func::ReturnOp::create(emit.builder, emit.loc, results);
  settleTypes(*main);
  main->setFunctionType(builder.getFunctionType(
      body.getArgumentTypes(), ValueRange(results).getTypes()));

  SmallVector<DictionaryAttr> attributes;
  for (auto [index, argument] : llvm::enumerate(body.getArguments())) {
    NamedAttrList kept;
    if (std::optional<unsigned> result = aliasedResult(function, index);
        result && results[*result].getType() == argument.getType())
      kept.set(kAliasingOutput,
               builder.getI32IntegerAttr(static_cast<int32_t>(*result)));
    attributes.push_back(kept.getDictionary(builder.getContext()));
  }
  main->setAllArgAttrs(attributes);
  return main;
}

} // namespace statelift
