#include "SavedModel/Import/AppliedFunctions.h"

#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "llvm/ADT/StringSwitch.h"

namespace statelift {
namespace {

using Keys = SmallVector<StringRef, 2>;

/// Returns the attributes that name an op's functions, in its regions' order.
Keys keysOf(Operation *op) {
  return llvm::StringSwitch<Keys>(tf::opName(op))
      .Cases({"XlaReduce", "XlaVariadicReduce", "XlaVariadicReduceV2"},
             {"reducer"})
      .Case("XlaReduceWindow", {"computation"})
      .Case("XlaScatter", {"update_computation"})
      .Case("XlaSelectAndScatter", {"select", "scatter"})
      .Case("XlaVariadicSort", {"comparator"})
      .Default({});
}

void addRegions(Operation *op, const FunctionLibrary &library) {
  Location loc = op->getLoc();
  OperationState state(loc, op->getName(), op->getOperands(),
                       op->getResultTypes(), op->getAttrs());
  OpBuilder builder(op->getContext());
  for (StringRef key : keysOf(op)) {
    auto callee =
        dyn_cast_or_null<FlatSymbolRefAttr>(state.attributes.erase(key));
    require(callee != nullptr, ErrorKind::DamagedFile, describe(loc),
            ": its attribute '", key, "' names no function");
    FunctionType type = library.typeOf(op->getContext(), callee.getValue());
    Block *block = builder.createBlock(state.addRegion(), {}, type.getInputs(),
                                       SmallVector(type.getNumInputs(), loc));
    Operation *call =
        tf::create(builder, loc, "PartitionedCall", block->getArguments(),
                   type.getResults(), {{"f", callee}});
    tf::YieldOp::create(builder, loc, call->getResults());
  }
  builder.setInsertionPoint(op);
  op->replaceAllUsesWith(builder.create(state));
  op->erase();
}

} // namespace

void makeAppliedFunctionsRegions(func::FuncOp function,
                                 const FunctionLibrary &library) {
  function.walk([&](Operation *op) {
    if (op->getNumRegions() == 0 && !keysOf(op).empty())
      addRegions(op, library);
  });
}

} // namespace statelift
