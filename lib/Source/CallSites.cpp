#include "Source/CallSites.h"

#include "Catalog/OpTraits.h"
#include "Dialect/TF/ControlFlow.h"
#include "SavedModel/Graph/Protos.h"

namespace statelift {

const SavedCallSites::Counts &SavedCallSites::counts() const {
  std::call_once(isCounted, [&] { found = count(); });
  return found;
}

SavedCallSites::Counts SavedCallSites::count() const {
  const proto::Graph &graph = model.meta.graph_def();
  Counts counts;
  NodeList main;
  for (const proto::Node &node : graph.node()) {
    ++counts.nodes[node.name()];
    main.push_back(&node);
  }
  for (const proto::Function &function : graph.library().function())
    for (const proto::Node &node : function.node_def())
      ++counts.nodes[node.name()];
  counts.references = model.library.countReferences(main);
  return counts;
}

std::string SavedCallSites::nameOf(Operation *op) const {
  // The call of an initializer is no node.
  auto node = dyn_cast<NameLoc>(op->getLoc());
  if (!node)
    return "";
  StringRef name = node.getName();
  auto function = dyn_cast<NameLoc>(node.getChildLoc());
  return function && counts().nodes.lookup(name) > 1
             ? text(function.getName().getValue(), "/", name)
             : name.str();
}

bool SavedCallSites::isShared(func::FuncOp function) const {
  return counts().references.lookup(function.getName()) > 1;
}

bool SavedCallSites::isInlined(func::FuncOp function) const {
  const auto *forbidden =
      findEntry(model.library.get(function.getName()).attr(), "_noinline");
  return !forbidden || !forbidden->b();
}

TraceCallSites::TraceCallSites(const SavedModel &model,
                               const SavedCallSites &all, StringRef graph)
    : all(all), graph(graph) {
  auto nodes = llvm::make_pointer_range(model.library.get(graph).node_def());
  references = model.library.countReferences({nodes.begin(), nodes.end()});
}

std::string TraceCallSites::nameOf(Operation *op) const {
  // The call of the trace itself is no node.
  return isa<NameLoc>(op->getLoc()) ? all.nameOf(op) : graph.str();
}

MlirCallSites::MlirCallSites(ModuleOp module) {
  int numDraws = 0;
  int numCalls = 0;
  module.walk([&](Operation *op) {
    if (hasTrait(tf::opName(op), tf::Trait::DrawsFromStream))
      names[op] = text(tf::opName(op), "_", numDraws++);
    if (!tf::isFunctional(op))
      return;
    names[op] = text(op->getName().stripDialect(), "_", numCalls++);
    for (FlatSymbolRefAttr callee : tf::calleesOf(op))
      ++references[callee.getValue()];
  });
}

} // namespace statelift
