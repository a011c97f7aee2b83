// Calls, branches and loops.

#include "Host/Activation.h"

namespace statelift::executor {
namespace {

const Tensor &tensorOf(const Datum &datum) {
  const auto *tensor = std::get_if<Tensor>(&datum);
  require(tensor, "it needs a tensor to choose by");
  return *tensor;
}

/// Converts a predicate to a bool by the rules of tf.ToBool.
bool isTrue(const Datum &predicate) {
  const Tensor &tensor = tensorOf(predicate);
  if (!tensor.shape().empty())
    return tensor.size() != 0;
  if (tensor.dtype() == DType::String)
    return !tensor.strings()[0].empty();
  return std::visit([](auto value) { return value != decltype(value)(); },
                    tensor.get(0));
}

size_t chooseBranch(const Node &node, const Datum &selector) {
  if (node.kind == Node::Kind::If)
    return isTrue(selector) ? 0 : 1;
  const Tensor &index = tensorOf(selector);
  require(isSigned(index.dtype()) && index.size() == 1,
          "it needs a scalar int32 to choose by, but has shape ",
          index.shape());
  return std::min<uint64_t>(std::get<int64_t>(index.get(0)),
                            node.graphs.size() - 1);
}

class CallFrame : public Frame {
public:
  CallFrame(Task owner, const Graph &graph, MutableArrayRef<Datum> arguments,
            ReadyQueue &ready)
      : Frame(owner, ready), results(graph.numResults),
        callee(graph, {owner, 0, owner.activation->place.trip}, *this, ready) {
    for (auto [index, argument] : llvm::enumerate(arguments))
      callee.feed(index, std::move(argument));
  }

  void receive(const Activation &, unsigned result, Datum value) final {
    results[result] = std::move(value);
  }

private:
  std::optional<Data> advance() final { return std::move(results); }

  Data results;
  Activation callee;
};

/// Runs a loop. A trip starts once its condition holds, which may be long
/// before the previous trip has produced all the loop's values.
class LoopFrame : public Frame {
public:
  LoopFrame(Task owner, const Node &loop, Data inputs, ReadyQueue &ready)
      : Frame(owner, ready), loop(loop) {
    Trip &first = trips.emplace_back(inputs.size());
    for (auto [index, input] : llvm::enumerate(inputs))
      offer(first, index, std::move(input));
    wake();
  }

  void receive(const Activation &from, unsigned result, Datum value) final {
    if (&from.graph == &loop.graphs.front())
      predicate = std::move(value);
    else
      offer(trips[*from.place.trip + 1 - numRetired], result, std::move(value));
  }

private:
  struct Trip {
    explicit Trip(size_t count) : values(count), hasValue(count) {}

    /// The loop values that have arrived before the body has started.
    Data values;
    BitVector hasValue;
    std::optional<Activation> condition;
    std::optional<Activation> body;
  };

  static void offer(Trip &trip, unsigned index, Datum value) {
    if (trip.body)
      return trip.body->feed(index, std::move(value));
    if (trip.condition)
      trip.condition->feed(index, value);
    trip.values[index] = std::move(value);
    trip.hasValue.set(index);
  }

  std::optional<Data> advance() final {
    for (; trips.front().body && trips.front().body->isDone(); ++numRetired)
      trips.pop_front();
    Trip &last = trips.back();
    if (!last.condition) {
      if (trips.size() <= loop.maxTrips)
        startCondition(last);
    } else if (last.condition->isDone()) {
      if (isTrue(predicate))
        startBody(last);
      else if (trips.size() == 1)
        return std::move(last.values);
    }
    return std::nullopt;
  }

  Activation::Place placeOfLast(int part) const {
    int64_t trip = numRetired + std::ssize(trips) - 1;
    return {owner, 2 * trip + part, trip};
  }

  void startCondition(Trip &trip) {
    trip.condition.emplace(loop.graphs[0], placeOfLast(0), *this, ready);
    for (unsigned index : trip.hasValue.set_bits())
      trip.condition->feed(index, trip.values[index]);
  }

  void startBody(Trip &trip) {
    trip.body.emplace(loop.graphs[1], placeOfLast(1), *this, ready);
    trips.emplace_back(trip.values.size());
    for (unsigned index : trip.hasValue.set_bits())
      trip.body->feed(index, std::move(trip.values[index]));
    wake();
  }

  const Node &loop;
  /// The trips whose bodies are running, and then the one whose condition is to
  /// be tested next.
  std::deque<Trip> trips;
  int64_t numRetired = 0;
  Datum predicate;
};

} // namespace

std::unique_ptr<Frame> makeFrame(Task owner, Data inputs, ReadyQueue &ready) {
  const Node &node = owner.activation->graph.nodes[owner.node];
  if (node.kind == Node::Kind::While)
    return std::make_unique<LoopFrame>(owner, node, std::move(inputs), ready);
  if (node.kind == Node::Kind::Call)
    return std::make_unique<CallFrame>(owner, node.graphs[0], inputs, ready);
  return std::make_unique<CallFrame>(
      owner, node.graphs[chooseBranch(node, inputs.front())],
      MutableArrayRef<Datum>(inputs).drop_front(), ready);
}

} // namespace statelift::executor
