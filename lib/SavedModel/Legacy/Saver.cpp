#include "SavedModel/Legacy/Saver.h"

#include "SavedModel/Protos.h"
#include "SavedModel/TableNodes.h"
#include "Support/Fail.h"

namespace statelift {
namespace {

/// Element `index` of the constant strings that are the node's `input`.
std::optional<std::string> stringInput(const Graph &graph,
                                       const proto::Node &node, int input,
                                       unsigned index) {
  const proto::Node *constant = input < node.input_size()
                                    ? graph.find(Edge(node.input(input)).node)
                                    : nullptr;
  const proto::AttrValue *value =
      constant ? findEntry(constant->attr(), "value") : nullptr;
  if (!value)
    return std::nullopt;
  Tensor strings = importTensor(value->tensor());
  if (strings.dtype() != DType::String || index >= strings.size())
    return std::nullopt;
  return strings.strings()[index];
}

/// Where the tensor at the end of `input` comes from, if it is restored.
std::optional<RestoredFrom> restoredAt(const Graph &graph, StringRef input) {
  Edge edge(input);
  const proto::Node *source = graph.find(edge.node);
  // A saver copies a value at most twice on its way to a resource variable.
  for (int hop = 0; hop < 2 && source && source->op() == "Identity" &&
                    source->input_size() > 0;
       ++hop) {
    edge = Edge(source->input(0));
    source = graph.find(edge.node);
  }
  if (!source || source->op() != "RestoreV2")
    return std::nullopt;
  std::optional<std::string> key = stringInput(graph, *source, 1, edge.index);
  std::optional<std::string> slice = stringInput(graph, *source, 2, edge.index);
  if (!key || !slice)
    return std::nullopt;
  return RestoredFrom{*key, *slice};
}

} // namespace

std::optional<SavedPart> RestoredFrom::partOf(const Shape &whole) const {
  if (slice.empty())
    return std::nullopt;
  SavedPart part;
  StringRef extents = StringRef(slice).rsplit(' ').second;
  for (int64_t size : whole) {
    auto [extent, rest] = extents.split(':');
    extents = rest;
    auto [first, second] = extent.split(',');
    int64_t start = 0;
    int64_t length = size;
    require((extent == "-" || (!first.getAsInteger(10, start) &&
                               !second.getAsInteger(10, length))) &&
                0 <= start && 0 <= length && length <= size - start,
            "the slice '", slice, "' does not fit the saved tensor '",
            checkpointKey, "'; save the model again");
    part.start.push_back(start);
    part.shape.push_back(length);
  }
  return part;
}

std::map<std::string, RestoredFrom> findRestores(const Nodes &nodes,
                                                 const Graph &graph) {
  std::map<std::string, RestoredFrom> restores;
  for (const proto::Node &node : nodes) {
    if ((node.op() != "Assign" && node.op() != "AssignVariableOp") ||
        node.input_size() < 2)
      continue;
    // Of several savers, the one that wrote the model was made last.
    if (std::optional<RestoredFrom> from = restoredAt(graph, node.input(1)))
      restores[Edge(node.input(0)).node.str()] = *from;
  }
  return restores;
}

std::vector<SavedTable> findTableRestores(const Nodes &nodes,
                                          const Graph &graph) {
  std::vector<SavedTable> tables;
  for (const proto::Node &node : nodes) {
    if (node.op() != "LookupTableImportV2" || node.input_size() < 3)
      continue;
    const proto::Node *table = graph.sourceOf(node.input(0));
    std::optional<RestoredFrom> keys = restoredAt(graph, node.input(1));
    std::optional<RestoredFrom> values = restoredAt(graph, node.input(2));
    if (table && keys && values)
      tables.push_back({tableNameOf(*table).str(), keys->checkpointKey,
                        values->checkpointKey, table->name()});
  }
  return tables;
}

} // namespace statelift
