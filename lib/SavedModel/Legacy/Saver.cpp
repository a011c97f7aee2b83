#include "SavedModel/Legacy/Saver.h"

#include "Base/Limits.h"
#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Graph/TableNodes.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

/// Follows the values that the nodes of one graph assign back to the
/// checkpoint.
class RestoreFinder {
public:
  /// Maps an input of a node in this graph to the node of the main graph that
  /// it stands for.
  using Resolve = function_ref<const proto::Node *(StringRef)>;

  RestoreFinder(const Graph &graph, Restores &found)
      : graph(graph), found(found) {}

  void add(const proto::Node &node, Resolve resolve) {
    bool assigns = node.op() == "Assign" || node.op() == "AssignVariableOp";
    bool imports = node.op() == "LookupTableImportV2";
    if ((!assigns && !imports) || node.input_size() < (assigns ? 2 : 3))
      return;
    const proto::Node *target = resolve(node.input(0));
    std::optional<RestoredFrom> first = restoredAt(node.input(1));
    if (!target || !first)
      return;
    if (assigns)
      found.variables[target->name()] = *first;
    else if (std::optional<RestoredFrom> values = restoredAt(node.input(2)))
      found.tables.push_back({tableNameOf(*target).str(), first->checkpointKey,
                              values->checkpointKey, target->name()});
  }

private:
  /// Returns element `index` of the node's input number `input`, if that input
  /// is a constant of strings.
  std::optional<std::string> stringInput(const proto::Node &node, int input,
                                         unsigned index) {
    const proto::Node *constant =
        input < node.input_size() ? graph.sourceOf(node.input(input)) : nullptr;
    const proto::AttrValue *value =
        constant ? findEntry(constant->attr(), "value") : nullptr;
    if (!value)
      return std::nullopt;
    Tensor &strings = constants[constant];
    if (!strings)
      strings = importTensor(value->tensor());
    if (strings.dtype() != DType::String || index >= strings.size())
      return std::nullopt;
    return strings.strings()[index];
  }

  /// Returns where in the checkpoint the edge `input` comes from, or an empty
  /// optional if it is not a restored tensor.
  std::optional<RestoredFrom> restoredAt(StringRef input) {
    Edge edge(input);
    const proto::Node *source = graph.find(edge.node);
    bool isReshaped = false;
    for (int hop = 0; hop < kMaxNesting && source && source->input_size() > 0 &&
                      (source->op() == "Identity" || source->op() == "Reshape");
         ++hop) {
      isReshaped |= source->op() == "Reshape";
      edge = Edge(source->input(0));
      source = graph.find(edge.node);
    }
    if (!source || source->op() != "RestoreV2")
      return std::nullopt;
    std::optional<std::string> key = stringInput(*source, 1, edge.index);
    std::optional<std::string> slice = stringInput(*source, 2, edge.index);
    if (!key || !slice)
      return std::nullopt;
    return RestoredFrom{*key, *slice, isReshaped};
  }

  const Graph &graph;
  Restores &found;
  /// A cache, since one constant holds the keys of all the tensors that a node
  /// restores.
  DenseMap<const proto::Node *, Tensor> constants;
};

/// TensorFlow 2's saver is a function, which is given the handles.
void addRestoresOfCall(const proto::Node &call, const Graph &graph,
                       const proto::Function &restorer, Restores &found) {
  StringMap<const proto::Node *> passed;
  for (auto [argument, input] :
       llvm::zip(restorer.signature().input_arg(), call.input()))
    passed[argument.name()] = graph.sourceOf(input);
  Graph body(restorer.node_def());
  RestoreFinder finder(body, found);
  for (const proto::Node &node : restorer.node_def())
    finder.add(node, [&](StringRef input) { return passed.lookup(input); });
}

/// The default saver stores a variable under its node's name, and a part of a
/// partitioned variable under the name of the whole.
Restores restoresOfDefaultSaver(const proto::MetaGraph &meta) {
  Restores found;
  const auto *collection = findEntry(meta.collection_def(), "variables");
  if (!collection)
    return found;
  for (const std::string &bytes : collection->bytes_list().value()) {
    proto::CollectedVariable variable;
    require(variable.ParseFromString(bytes), ErrorKind::DamagedFile,
            "the graph's collection of variables is damaged; save the model "
            "again");
    std::string node = Edge(variable.variable_name()).node.str();
    const proto::CollectedVariable::Part &part = variable.save_slice_info_def();
    RestoredFrom &from = found.variables[node];
    from = {part.full_name().empty() ? node : part.full_name()};
    for (auto [start, size] : llvm::zip(part.var_offset(), part.var_shape()))
      from.slice += text(from.slice.empty() ? " " : ":", start, ",", size);
  }
  return found;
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
            ErrorKind::DamagedFile, "the slice '", slice,
            "' does not fit the saved tensor '", checkpointKey,
            "'; save the model again");
    part.start.push_back(start);
    part.shape.push_back(length);
  }
  return part;
}

Restores findRestores(const proto::MetaGraph &meta, const Graph &graph,
                      const FunctionLibrary &library) {
  const std::string &restoreOp = meta.saver_def().restore_op_name();
  if (restoreOp.empty())
    return restoresOfDefaultSaver(meta);
  Restores found;
  RestoreFinder finder(graph, found);
  for (const proto::Node *node : graph.ancestorsOf(restoreOp)) {
    if (StringRef callee = calleeOf(*node); !callee.empty())
      addRestoresOfCall(*node, graph, library.get(callee), found);
    finder.add(*node, [&](StringRef input) { return graph.sourceOf(input); });
  }
  return found;
}

} // namespace statelift
