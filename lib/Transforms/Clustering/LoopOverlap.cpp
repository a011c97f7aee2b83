#include "Transforms/Clustering/LoopOverlap.h"

#include "Transforms/Utils/Rewriting.h"
#include "llvm/ADT/SCCIterator.h"

namespace statelift {
namespace {

/// An op, with all that it needs of its own trip and of the last.
struct Vertex {
  TripOp *op = nullptr;
  SmallVector<Vertex *> needs;
};

struct VertexTraits {
  using NodeRef = Vertex *;
  using ChildIteratorType = Vertex **;
  static Vertex *getEntryNode(Vertex *root) { return root; }
  // NOLINTBEGIN(readability-identifier-naming): LLVM names these.
  static Vertex **child_begin(Vertex *vertex) { return vertex->needs.begin(); }
  static Vertex **child_end(Vertex *vertex) { return vertex->needs.end(); }
  // NOLINTEND(readability-identifier-naming)
};

/// Whatever joined a cluster of a cycle that passes through the host would wait
/// for all of that cycle. And an inner loop outweighs the cost of one more
/// cluster.
bool deservesLane(ArrayRef<Vertex *> component) {
  return llvm::any_of(component, [&](Vertex *vertex) {
    return vertex->op->isHost != component.front()->op->isHost ||
           isRegionLoop(vertex->op->op);
  });
}

class TripGraph {
public:
  TripGraph(Block &body, ArrayRef<TripOp *> ops, const EffectAnalysis &effects)
      : body(body), effects(effects), vertices(ops.size()) {
    for (auto [vertex, op] : llvm::zip(vertices, ops)) {
      vertex.op = op;
      vertexOf[op->op] = &vertex;
      for (auto [resource, access] : effects.of(op->op).accesses)
        if (access == Access::Write)
          lastWriter[resource] = &vertex;
    }
    for (Vertex &vertex : vertices) {
      for (size_t index : vertex.op->needs)
        vertex.needs.push_back(&vertices[index]);
      addNeedsOfLastTrip(vertex.op->op, vertex.needs);
    }
  }

  void findSteering() {
    SmallVector<Vertex *> pending;
    for (Operation &op : body.getParentOp()->getRegion(0).front())
      addNeedsOfLastTrip(&op, pending);
    while (!pending.empty())
      if (Vertex *next = pending.pop_back_val();
          !std::exchange(next->op->steers, true))
        pending.append(next->needs);
  }

  void findLanes() {
    Vertex root{.needs = llvm::to_vector(llvm::make_pointer_range(vertices))};
    // Each comes after those that it needs, and the root last.
    using Components = llvm::scc_iterator<Vertex *, VertexTraits>;
    std::vector<std::vector<Vertex *>> components;
    for (auto next = Components::begin(&root); !next.isAtEnd(); ++next)
      components.push_back(*next);
    for (size_t index = components.size() - 1; index-- > 0;) {
      size_t lane = deservesLane(components[index]) ? index : SIZE_MAX;
      for (Vertex *vertex : components[index])
        lane = std::min(lane, vertex->op->lane);
      for (Vertex *vertex : components[index]) {
        vertex->op->lane = lane;
        for (Vertex *needed : vertex->needs)
          needed->op->lane = std::min(needed->op->lane, lane);
      }
    }
  }

private:
  void addNeedsOfLastTrip(Operation *op, SmallVectorImpl<Vertex *> &needs) {
    for (Value input : inputsAndCapturesOf(op))
      if (Vertex *source = vertexOf.lookup(sourceOfCarried(input)))
        needs.push_back(source);
    for (Resource resource : llvm::make_first_range(effects.of(op).accesses))
      if (Vertex *writer = lastWriter.lookup(resource))
        needs.push_back(writer);
  }

  /// The op that an earlier trip got `value` from, if the loop carries it.
  Operation *sourceOfCarried(Value value) const {
    // The values may also go round among themselves.
    for (unsigned trips = 0; trips < body.getNumArguments(); ++trips) {
      auto argument = dyn_cast<BlockArgument>(value);
      if (!argument || argument.getOwner()->getParentOp() != body.getParentOp())
        break;
      value = body.back().getOperand(argument.getArgNumber());
      if (Operation *source = value.getDefiningOp())
        return source;
    }
    return nullptr;
  }

  Block &body;
  const EffectAnalysis &effects;
  std::vector<Vertex> vertices;
  DenseMap<Operation *, Vertex *> vertexOf;
  DenseMap<Resource, Vertex *> lastWriter;
};

} // namespace

void findTripRoles(Block &body, ArrayRef<TripOp *> ops,
                   const EffectAnalysis &effects) {
  TripGraph graph(body, ops, effects);
  graph.findSteering();
  // Past a barrier nothing overlaps, and lanes would only make more clusters.
  if (!effects.of(body.getParentOp()).barrier())
    graph.findLanes();
}

} // namespace statelift
