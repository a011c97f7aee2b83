// Which ops can be compiled.

#include "Dialect/Device/Ops.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "Lowering/Lowering.h"
#include "Lowering/Rules/RuleTable.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift {
namespace {

using lowering::RuleTable;

/// The ops that the pipeline's passes take away before the lowering.
constexpr StringLiteral kHandledByPasses[] = {"AssignVariableOp",
                                              "Case",
                                              "CaseRegion",
                                              "DestroyResourceOp",
                                              "Identity",
                                              "IdentityN",
                                              "If",
                                              "IfRegion",
                                              "PartitionedCall",
                                              "ReadVariableOp",
                                              "StatefulPartitionedCall",
                                              "VarHandleOp",
                                              "VarIsInitializedOp",
                                              "While",
                                              "WhileRegion",
                                              "Yield"};

/// The ops whose rules only move the elements of a tensor, or look at its
/// shape.
bool onlyMovesElements(StringRef name) {
  static const llvm::StringSet<> names(
      llvm::from_range,
      llvm::split(
          "BroadcastTo Concat ConcatV2 DeepCopy DynamicStitch EnsureShape "
          "ExpandDims Fill Gather GatherNd GatherV2 MirrorPad OneHot Pack Pad "
          "PadV2 ParallelDynamicStitch PlaceholderWithDefault PreventGradient "
          "RaggedTensorToSparse RandomShuffle Rank Reshape ResourceGather "
          "ResourceGatherNd "
          "ResourceScatterNdUpdate ResourceScatterUpdate "
          "ResourceStridedSliceAssign ReverseSequence ReverseV2 Roll Select "
          "SelectV2 Shape ShapeN Size Slice Snapshot SparseConcat "
          "SparseReorder SparseToDense Split "
          "SplitV Squeeze StopGradient StridedSlice TensorScatterUpdate "
          "TensorStridedSliceUpdate Tile Transpose Unpack VariableShape "
          "ZerosLike",
          ' '));
  return names.contains(name) || name.starts_with("TensorList") ||
         name.starts_with("Optional");
}

bool touchesStrings(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), tf::isString) ||
         llvm::any_of(op->getResultTypes(), tf::isString);
}

} // namespace

bool hasRule(Operation *op) {
  if (tf::opName(op).empty())
    return !isa_and_present<executor::ExecutorDialect>(op->getDialect()) &&
           !isa<device::ReplicateOp, device::ParallelExecuteOp>(op);
  return RuleTable::get().find(tf::originalName(op)) ||
         llvm::is_contained(kHandledByPasses, tf::originalName(op));
}

bool needsTextOfStrings(Operation *op) {
  if (tf::opName(op) == "Assert")
    return llvm::any_of(op->getOperands(), [](Value shown) {
      return tf::isString(shown.getType()) &&
             !shown.getDefiningOp<tf::ConstOp>();
    });
  return touchesStrings(op) && !tf::isIdentity(op) &&
         !onlyMovesElements(tf::originalName(op));
}

bool needsHost(func::FuncOp function) {
  // Without the host, the only strings are constants on their way to a message.
  auto fitsAlone = [](Operation *op) {
    StringRef name = tf::opName(op);
    return hasRule(op) &&
           (!touchesStrings(op) || op->getNumRegions() > 0 ||
            tf::isIdentity(op) || name.starts_with("Optional") ||
            llvm::is_contained({"Assert", "Const", "Yield"}, name));
  };
  return llvm::any_of(function.getArguments(),
                      [](Value input) {
                        return tf::isString(input.getType()) &&
                               !input.use_empty();
                      }) ||
         function
             .walk([&](Operation *op) {
               return WalkResult(success(fitsAlone(op)));
             })
             .wasInterrupted();
}

std::map<std::string, std::vector<std::string>> supportedOps() {
  std::map<std::string, std::vector<std::string>> families;
  for (const auto &[name, rule] : RuleTable::get().all())
    families[rule.family].push_back(name.str());
  for (StringRef name : kHandledByPasses)
    if (tf::lookupOp(name))
      families["Variables and control flow"].push_back(name.str());
  for (auto &[family, names] : families)
    llvm::sort(names);
  return families;
}

} // namespace statelift
