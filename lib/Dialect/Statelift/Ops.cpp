#include "Dialect/Statelift/Ops.h"

#include "Dialect/TF/Types.h"

#include "Dialect/Statelift/Ops.dialect.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/Statelift/Ops.op.cpp.inc"

namespace statelift {

void StateliftDialect::initialize() {
  addOperations<ExecuteOp, CheckOp, SizesOp>();
}

std::optional<unsigned> aliasedResult(FunctionOpInterface function,
                                      unsigned argument) {
  auto index =
      function.getArgAttrOfType<IntegerAttr>(argument, kAliasingOutput);
  if (!index || index.getValue().uge(function.getNumResults()))
    return std::nullopt;
  return index.getValue().getZExtValue();
}

SmallVector<Value> unaliasedResults(FunctionOpInterface function,
                                    ValueRange results) {
  SmallVector<Value> others(results);
  for (unsigned argument : llvm::seq(function.getNumArguments()))
    if (std::optional<unsigned> result = aliasedResult(function, argument))
      others[*result] = nullptr;
  llvm::erase(others, nullptr);
  return others;
}

LogicalResult ExecuteOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getCalleeAttr());
  if (!callee || callee.getNumArguments() != getNumOperands())
    return emitOpError("needs a function with an argument for each operand");
  llvm::SmallDenseSet<unsigned> updates;
  for (auto [index, operand] : llvm::enumerate(getArgs()))
    if (std::optional<unsigned> result = aliasedResult(callee, index))
      if (!tf::isHandle(operand) || !updates.insert(*result).second)
        return emitOpError("needs one handle for each aliased result");
  if (getNumResults() + updates.size() != callee.getNumResults())
    return emitOpError("needs a result for each one that is not aliased");
  return success();
}

} // namespace statelift
