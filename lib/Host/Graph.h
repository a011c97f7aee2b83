// A tf_executor.graph in the form that the executor runs, with nothing of
// MLIR's left in it.
#pragma once

#include "Host/Kernels/Kernel.h"

#include <atomic>
#include <deque>

namespace statelift::executor {

/// Where a value, or the news that a node is done, goes.
struct Edge {
  static constexpr unsigned kNone = ~0U;

  /// The node that it leads to, or kNone for a result of the graph.
  unsigned node;
  /// The index among the node's inputs or the graph's results, or kNone for a
  /// control edge.
  unsigned index;
};
using Edges = SmallVector<Edge, 2>;

struct Graph;

struct Node {
  enum class Kind : uint8_t {
    /// Outputs its inputs unchanged, or its `constant`.
    Forward,
    Kernel,
    /// Runs its one graph.
    Call,
    /// Each runs one of its graphs on all but its first input.
    If,
    Case,
    /// Its graphs are the condition and the body.
    While,
  };

  Kind kind = Kind::Forward;
  std::string op;
  /// How errors name it, as in "node 'x' in 'f'".
  std::string name;

  /// Where its inputs lie among those of all the graph's nodes.
  unsigned firstInput = 0;
  unsigned numInputs = 0;
  /// How many data and control edges lead to it.
  unsigned numAwaited = 0;
  std::vector<Edges> outputs;
  Edges control;

  Data constant;
  host::HostKernel kernel;
  /// A cluster's errors already name the node within it that failed.
  bool isCluster = false;
  /// Whether it is a cluster after which nothing can fail, so that its last
  /// writes are not logged. The calling thread runs it, since that thread would
  /// otherwise be free to notice a cancellation, and to fail a call that cannot
  /// be undone.
  bool endsCall = false;
  std::vector<Graph> graphs;
  /// How many trips of a loop may be in flight.
  size_t maxTrips = 1;

  /// Whether its last run was long enough to be worth waking another thread.
  mutable std::atomic<bool> isSlow = true;
};

struct Graph {
  Graph() = default;
  Graph(Graph &&) = default;
  Graph &operator=(Graph &&) = default;

  /// Nodes with no path to the fetch are left out.
  std::deque<Node> nodes;
  std::vector<Edges> arguments;
  unsigned numInputs = 0;
  unsigned numResults = 0;
  /// For each result, whether it is memory that nothing else refers to.
  std::vector<bool> isFreshResult;
};

} // namespace statelift::executor
