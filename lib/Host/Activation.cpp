#include "Host/Activation.h"

namespace statelift::executor {

SmallVector<int64_t> Task::position() const {
  SmallVector<int64_t> path;
  for (Task task = *this; task.activation; task = task.activation->place.parent)
    path.append({task.node, task.activation->place.turn});
  std::ranges::reverse(path);
  return path;
}

Activation::Activation(const Graph &graph, Place place, Caller &caller,
                       ReadyQueue &ready)
    : graph(graph), place(place), caller(caller), ready(ready),
      inputs(graph.numInputs),
      unfinished(graph.nodes.size() + graph.numResults) {
  numAwaited.reserve(graph.nodes.size());
  for (const Node &node : graph.nodes) {
    if (node.numAwaited == 0)
      ready.push_back({this, static_cast<unsigned>(numAwaited.size())});
    numAwaited.push_back(node.numAwaited);
  }
  if (isDone())
    caller.wake();
}

void Activation::feed(unsigned argument, Datum value) {
  send(graph.arguments[argument], std::move(value));
}

Data Activation::takeInputs(unsigned node) {
  auto first =
      std::move_iterator(inputs.begin()) + graph.nodes[node].firstInput;
  return {first, first + graph.nodes[node].numInputs};
}

void Activation::step(unsigned node) {
  const Node &source = graph.nodes[node];
  if (source.kind == Node::Kind::Forward)
    return finish(node,
                  source.constant.empty() ? takeInputs(node) : source.constant);
  std::unique_ptr<Frame> &frame = frames[node];
  if (!frame)
    frame = makeFrame({this, node}, takeInputs(node), ready);
  else if (std::optional<Data> outputs = frame->step()) {
    frames.erase(node);
    finish(node, std::move(*outputs));
  }
}

void Activation::finish(unsigned node, Data outputs) {
  const Node &source = graph.nodes[node];
  require(outputs.size() == source.outputs.size(), "it has ",
          source.outputs.size(),
          " results, but its inputs and attributes make ", outputs.size());
  for (auto [edges, output] : llvm::zip(source.outputs, outputs))
    send(edges, std::move(output));
  send(source.control, {});
  countDown();
}

void Activation::send(ArrayRef<Edge> edges, Datum value) {
  for (const Edge &edge : edges) {
    // The last use gets the value itself, so that a list can grow in place.
    Datum sent = &edge == &edges.back() ? std::exchange(value, {}) : value;
    if (edge.node == Edge::kNone) {
      caller.receive(*this, edge.index, std::move(sent));
      countDown();
      continue;
    }
    if (edge.index != Edge::kNone)
      inputs[graph.nodes[edge.node].firstInput + edge.index] = std::move(sent);
    if (--numAwaited[edge.node] == 0)
      ready.push_back({this, edge.node});
  }
}

void Activation::countDown() {
  if (--unfinished == 0)
    caller.wake();
}

} // namespace statelift::executor
