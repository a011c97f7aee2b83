// Tells the user which ops cannot run, and which of those never will.

#include "Catalog/Coverage.h"
#include "Catalog/StandIns.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/OpView.h"
#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift {
namespace {

/// The ops that will never be supported, with the reason. Only ops with a rule
/// or a kernel ever run, so this list affects nothing but the message.
constexpr std::pair<StringLiteral, StringLiteral> kUnsafe[] = {
    {"EagerPyFunc PyFunc PyFuncStateless",
     "calls Python code, which a SavedModel does not hold and statelift never "
     "runs"},
    {"CSVDataset CSVDatasetV2 FixedLengthRecordDataset "
     "FixedLengthRecordDatasetV2 GenerateVocabRemapping ImmutableConst "
     "LoadAndRemapMatrix MatchingFiles ReadFile ReaderRead ReaderReadV2 "
     "Restore "
     "RestoreSlice RestoreV2 TFRecordDataset TFRecordDatasetV2 TextLineDataset "
     "WholeFileReader WholeFileReaderV2",
     "reads files, which a model may not do"},
    {"CreateSummaryFileWriter DebugIdentity DebugIdentityV2 DebugIdentityV3 "
     "DebugNanCount DebugNumericSummary MergeV2Checkpoints Save SaveSlices "
     "SaveV2 WriteFile",
     "writes files, which a model may not do"},
    {"Abort", "ends the process, which a model may not do"}};

std::string whyRefused(StringRef op) {
  for (auto [names, cause] : kUnsafe)
    if (llvm::is_contained(llvm::split(names, ' '), op))
      return text("; it ", cause);
  if (op.starts_with("Placeholder"))
    return "; it is an input that nothing feeds, so name it among the feeds";
  return tf::lookupOp(op) || op.contains('.')
             ? ""
             : "; it is a custom op, which is no part of TensorFlow itself";
}

StringRef nameToShow(Operation *op) {
  if (auto original = op->getAttrOfType<StringAttr>(kStandsFor))
    return original;
  return tf::opName(op).empty() ? op->getName().getStringRef()
                                : tf::originalName(op);
}

} // namespace

std::string reportMissingRules(Operation *root,
                               function_ref<bool(Operation *)> isExcused) {
  constexpr size_t kMaxNodesShown = 5;
  MapVector<StringRef, SetVector<Location>> missing;
  root->walk([&](Operation *op) {
    if (!hasRule(op) && !(isExcused && isExcused(op)))
      missing[nameToShow(op)].insert(op->getLoc());
  });
  if (missing.empty())
    return "";
  std::string report = "statelift has no rule for these ops:";
  for (const auto &[name, nodes] : missing) {
    report += text("\n  ", name, ": ");
    for (auto [index, loc] :
         llvm::enumerate(nodes.getArrayRef().take_front(kMaxNodesShown)))
      report += text(index ? ", " : "", describe(loc));
    if (nodes.size() > kMaxNodesShown)
      report += text(", and ", nodes.size() - kMaxNodesShown, " more");
    report += whyRefused(name);
  }
  return report + "\nwrite these steps with the ops in docs/ops.md, or do them "
                  "outside the model and pass the results in";
}

} // namespace statelift
