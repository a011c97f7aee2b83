// The bookkeeping of dataflow: which nodes are ready, and where values go.
// Nothing here is thread-safe, or runs a kernel.
#pragma once

#include "Host/Graph.h"

namespace statelift::executor {

class Activation;

/// A node that is ready to start or, if it runs graphs, to take another step.
struct Task {
  Activation *activation;
  unsigned node;

  /// Returns a key that sorts tasks in the order of a sequential run.
  SmallVector<int64_t> position() const;
};
using ReadyQueue = std::deque<Task>;

/// The frame or run that started an activation, and that receives its results.
class Caller {
public:
  virtual ~Caller() = default;
  virtual void receive(const Activation &from, unsigned result,
                       Datum value) = 0;
  /// Called when one of its activations is done. That may be destroyed once
  /// this returns.
  virtual void wake() = 0;
};

/// The progress of one run of a call, branch or loop node.
class Frame : public Caller {
public:
  Frame(Task owner, ReadyQueue &ready) : owner(owner), ready(ready) {}

  /// Starts the graphs that are ready to run. Returns the node's outputs once
  /// it is done. Throws Error.
  std::optional<Data> step() {
    isQueued = false;
    return advance();
  }
  void wake() final {
    if (!std::exchange(isQueued, true))
      ready.push_back(owner);
  }

protected:
  virtual std::optional<Data> advance() = 0;

  Task owner;
  ReadyQueue &ready;

private:
  bool isQueued = false;
};

/// Returns the frame of a Call, If, Case or While node. Throws Error.
std::unique_ptr<Frame> makeFrame(Task owner, Data inputs, ReadyQueue &ready);

/// One run of a graph. Its arguments may arrive one by one, and each result
/// leaves as soon as it is there.
class Activation {
public:
  /// Where in the call an activation is.
  struct Place {
    /// The node that runs the graph. Its activation is null for the root.
    Task parent{};
    /// How many graphs that node has started before this one.
    int64_t turn = 0;
    /// The iteration of the innermost enclosing loop, if there is one.
    std::optional<int64_t> trip;
  };

  Activation(const Graph &graph, Place place, Caller &caller,
             ReadyQueue &ready);

  void feed(unsigned argument, Datum value);
  bool isDone() const { return unfinished == 0; }

  /// Takes the inputs of a ready node.
  Data takeInputs(unsigned node);
  /// Starts or steps a node that is no kernel. Throws Error.
  void step(unsigned node);
  void finish(unsigned node, Data outputs);

  const Graph &graph;
  const Place place;

private:
  void send(ArrayRef<Edge> edges, Datum value);
  void countDown();

  Caller &caller;
  ReadyQueue &ready;
  std::vector<Datum> inputs;
  std::vector<unsigned> numAwaited;
  llvm::SmallDenseMap<unsigned, std::unique_ptr<Frame>, 2> frames;
  /// Counts the nodes that are not done, and the results that are not yet sent.
  size_t unfinished;
};

} // namespace statelift::executor
