#include "SavedModel/Import/AcceleratorOps.h"

#include "Dialect/TF/NodeBuilder.h"
#include "Dialect/TF/OpView.h"
#include "SavedModel/Import/BatchFunction.h"
#include "Text/Llvm.h"
#include "llvm/ADT/StringSwitch.h"

namespace statelift {
namespace {

using Values = SmallVector<Value>;
using Replacer = Values (*)(const tf::NodeBuilder &, Operation *);

Values partitionedCall(const tf::NodeBuilder &b, Operation *op) {
  require(op->hasAttrOfType<FlatSymbolRefAttr>("f"), ErrorKind::DamagedFile,
          "it names no function");
  // The last operand chooses a core.
  return tf::create(b.builder, b.loc, "StatefulPartitionedCall",
                    op->getOperands().drop_back(), op->getResultTypes(),
                    {{"f", op->getAttr("f")}})
      ->getResults();
}

Values metadata(const tf::NodeBuilder &, Operation *op) {
  require(tf::OpView(op).stringsAttr("padding_map").empty(),
          ErrorKind::Unsupported,
          "its inputs are padded to fixed shapes by a padding_map; save the "
          "model again with a recent TensorFlow, which writes none");
  return {};
}

/// One with several replicas stays, for its cluster to take.
Values replicatedValue(const tf::NodeBuilder &, Operation *op) {
  if (op->getNumOperands() == 1 && op->getNumResults() == 1)
    return op->getOperands();
  return op->getResults();
}

Replacer replacerOf(StringRef op) {
  return llvm::StringSwitch<Replacer>(op)
      .Case("BatchFunction", expandBatchFunction)
      .Case("TPUPartitionedCall", partitionedCall)
      .Case("TPUReplicateMetadata", metadata)
      .Cases({"TPUReplicatedInput", "TPUReplicatedOutput"}, replicatedValue)
      .Case("TPUOrdinalSelector",
            [](const auto &b, auto) { return Values{b.vector(0)}; })
      .Case("TPURoundRobin",
            [](const auto &b, auto) { return Values{b.integer(0)}; })
      // An empty message says that the compilation succeeded.
      .Case("TPUCompilationResult",
            [](const auto &b, auto) { return Values{b.string("")}; })
      .Default(nullptr);
}

} // namespace

bool isAcceleratorOp(StringRef op) { return replacerOf(op) != nullptr; }

SmallVector<Value> replaceAcceleratorOp(OpBuilder &builder, Operation *op) {
  Replacer replace = replacerOf(tf::opName(op));
  if (!replace)
    return op->getResults();
  Values values = replace({builder, op->getLoc()}, op);
  if (values.empty() || values[0].getDefiningOp() != op)
    op->erase();
  return values;
}

} // namespace statelift
