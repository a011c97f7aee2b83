#include "SavedModel/GraphEnds.h"

#include "SavedModel/Graph/NodeImporter.h"
#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {
namespace {

using Ports = std::vector<GraphEnds::Port>;

void addOutputs(MLIRContext *context, const proto::Node &node, Ports &ports) {
  try {
    // A Merge also gives the index of its input, which nobody fetches.
    size_t count =
        baseOpOf(node) == "Merge" ? 1 : outputsOf(context, node).size();
    for (size_t index = 0; index < count; ++index) {
      proto::TensorInfo info =
          infoOf(context, node, text(node.name(), ":", index));
      ports.push_back({{info.name(), importDType(info.dtype()),
                        importShape(info.tensor_shape())},
                       node.op()});
    }
  } catch (const Error &error) {
    if (error.kind() == ErrorKind::OutOfMemory)
      throw;
  }
}

/// Whether the node is one that tf.cond leaves unused.
bool isLeftByBranch(const Graph &graph, const proto::Node &node) {
  const proto::Node *source = node.op() == "Identity" && node.input_size() > 0
                                  ? graph.sourceOf(node.input(0))
                                  : &node;
  return source && baseOpOf(*source) == "Switch";
}

/// Returns the unused nodes that follow from a placeholder. That leaves out
/// savers and initializers.
NodeList findEnds(const Graph &graph, const Nodes &nodes) {
  DenseMap<const proto::Node *, NodeList> users;
  llvm::SetVector<const proto::Node *> fed;
  for (const proto::Node &node : nodes) {
    for (const std::string &input : node.input())
      users[graph.sourceOf(input)].push_back(&node);
    if (node.op() == "Placeholder")
      fed.insert(&node);
  }
  for (size_t next = 0; next != fed.size();)
    fed.insert_range(users.lookup(fed[next++]));

  NodeList ends;
  for (const proto::Node &node : nodes)
    if (!users.contains(&node) && (fed.empty() || fed.contains(&node)) &&
        node.input_size() > 0 && !isLeftByBranch(graph, node))
      ends.push_back(&node);
  // A loop has an Exit for each of its variables, whether or not it is needed.
  auto isExit = [](const proto::Node *node) {
    return baseOpOf(*node) == "Exit";
  };
  if (!llvm::all_of(ends, isExit))
    llvm::erase_if(ends, isExit);
  return ends;
}

} // namespace

proto::TensorInfo infoOf(MLIRContext *context, const proto::Node &node,
                         const std::string &tensor) {
  Edge edge(tensor);
  SmallVector<NodeOutput> outputs = outputsOf(context, node);
  require(edge.index < outputs.size(), "node '", edge.node, "' has no output ",
          edge.index);
  proto::TensorInfo info;
  info.set_name(tensor);
  info.set_dtype(exportType(getElementTypeOrSelf(outputs[edge.index].type)));
  require(findTFDType(info.dtype()).has_value(), ErrorKind::Unsupported, "'",
          tensor, "' is no tensor of numbers or strings; name another");
  const proto::AttrValue *shape = findEntry(node.attr(), "shape");
  // Old graphs write an open shape as a scalar's.
  if (node.op() == "Placeholder" && shape && shape->shape().dim_size() != 0)
    *info.mutable_tensor_shape() = shape->shape();
  else
    info.mutable_tensor_shape()->set_unknown_rank(true);
  return info;
}

GraphEnds findGraphEnds(const Nodes &nodes) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<tf::TFTypeDialect>();
  Graph graph(nodes);
  GraphEnds found;
  for (const proto::Node *node : findEnds(graph, nodes))
    addOutputs(&context, *node, found.ends);

  auto targets = llvm::map_to_vector(
      found.ends, [](const GraphEnds::Port &end) { return end.spec.name; });
  DenseSet<const proto::Node *> needed(llvm::from_range,
                                       graph.ancestorsOf(targets));
  for (const proto::Node &node : nodes) {
    bool isNeeded = needed.contains(&node);
    if (node.op() != "Placeholder" &&
        !(node.op() == "PlaceholderWithDefault" && isNeeded))
      continue;
    size_t count = found.placeholders.size();
    addOutputs(&context, node, found.placeholders);
    if (found.placeholders.size() > count)
      found.placeholders.back().mustBeFed =
          isNeeded && node.op() == "Placeholder";
  }
  return found;
}

} // namespace statelift
