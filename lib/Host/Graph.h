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

  /// kNone for a result of the graph.
  unsigned node;
  /// The index among the node's inputs or the graph's results. kNone for a
  /// control edge.
  unsigned index;
};
using Edges = SmallVector<Edge, 2>;

struct Graph;

struct Node {
  enum class Kind : uint8_t {
    /// Gives its inputs, or its `constant`, as they are.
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
  /// "node 'x' in 'f'".
  std::string name;

  /// Where its inputs lie among those of all the graph's nodes.
  unsigned firstInput = 0;
  unsigned numInputs = 0;
  /// The edges of both kinds that lead to it.
  unsigned numAwaited = 0;
  std::vector<Edges> outputs;
  Edges control;

  Data constant;
  host::HostKernel kernel;
  /// Its errors name the nodes within it.
  bool isCluster = false;
  /// A cluster that nothing can fail after, and whose last writes are therefore
  /// not saved. The calling thread runs it, so that no stop is heard meanwhile
  /// but by the cluster itself.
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

  /// Only those with a path to the fetch.
  std::deque<Node> nodes;
  std::vector<Edges> arguments;
  unsigned numInputs = 0;
  unsigned numResults = 0;
};

} // namespace statelift::executor
