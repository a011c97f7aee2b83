// No op is named here. Each part of the import is asked about every op that
// TensorFlow has, through the test by which it picks its own nodes.

#include "SavedModel/ImportedOps.h"

#include "Dialect/TF/OpNames.h"
#include "SavedModel/Gradients/SymbolicGradients.h"
#include "SavedModel/Graph/NodeImporter.h"
#include "SavedModel/Graph/TableNodes.h"
#include "SavedModel/Import/AcceleratorOps.h"
#include "SavedModel/Import/GraphImporter.h"

namespace statelift {
namespace {

/// Returns the family of the node's op, or "" if the import does not take it.
/// `runnable` has the ops that have a rule or a kernel.
StringRef familyOf(const proto::Node &node, const llvm::StringSet<> &runnable) {
  if (runnable.contains(statefulFormOf(node.op())) ||
      GraphImporter::isControlFlow(node))
    return "Control flow";
  if (References::declaresOne(node) ||
      runnable.contains(References::resourceFormOf(node.op())))
    return "Reference variables";
  if (Containers::takes(node.op()))
    return "Arrays and stacks";
  if (runnable.contains(modernFormOf(node.op())))
    return "Older lookup tables";
  if (isAcceleratorOp(node.op()))
    return "Accelerators and batching";
  if (node.op() == kSymbolicGradient)
    return "Gradients";
  return "";
}

} // namespace

OpFamilies opsOfImport() {
  llvm::StringSet<> runnable;
  for (const OpFamilies &families : {opsWithRules(), opsWithHostKernels()})
    for (const auto &[family, names] : families)
      runnable.insert_range(names);
  OpFamilies families;
  proto::Node node;
  for (StringRef op : tf::namesOfAllOps()) {
    node.set_op(op.str());
    if (StringRef family = familyOf(node, runnable);
        !family.empty() && !runnable.contains(op))
      families[family.str()].push_back(op.str());
  }
  return families;
}

} // namespace statelift
