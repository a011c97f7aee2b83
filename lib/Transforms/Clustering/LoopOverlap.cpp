// A cluster waits for the inputs of all its ops. So if two independent
// recurrences of a loop shared one, neither could run ahead of the other. The
// recurrences are the strongly connected components of the body's dependences,
// including those on the previous iteration. Each one that is worth it gets a
// lane of its own, together with the ops that it depends on.

#include "Transforms/Clustering/LoopOverlap.h"

#include "Transforms/Utils/Rewriting.h"
#include "llvm/ADT/SCCIterator.h"

namespace statelift {
namespace {

/// An op, with the ops that it depends on in its own iteration and in the
/// previous one.
struct Vertex {
  BodyOp *op = nullptr;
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

/// Whether a component should have clusters of its own. If its cycle passes
/// through the host, any op that shared a cluster with it would wait for the
/// whole cycle. If it holds an inner loop, that loop's time outweighs the cost
/// of one more cluster.
bool deservesLane(ArrayRef<Vertex *> component) {
  return llvm::any_of(component, [&](Vertex *vertex) {
    return vertex->op->isHost != component.front()->op->isHost ||
           isRegionLoop(vertex->op->op);
  });
}

class DependenceGraph {
public:
  DependenceGraph(Block &body, ArrayRef<BodyOp *> ops,
                  const EffectAnalysis &effects)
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
      addLoopCarriedNeeds(vertex.op->op, vertex.needs);
    }
  }

  void findConditionInputs() {
    SmallVector<Vertex *> pending;
    for (Operation &op : body.getParentOp()->getRegion(0).front())
      addLoopCarriedNeeds(&op, pending);
    while (!pending.empty())
      if (Vertex *next = pending.pop_back_val();
          !std::exchange(next->op->feedsCondition, true))
        pending.append(next->needs);
  }

  void findLanes() {
    Vertex root{.needs = llvm::to_vector(llvm::make_pointer_range(vertices))};
    // Each component comes after those that it depends on, and the root comes
    // last.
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
  void addLoopCarriedNeeds(Operation *op, SmallVectorImpl<Vertex *> &needs) {
    for (Value input : inputsAndCapturesOf(op))
      if (Vertex *source = vertexOf.lookup(sourceOfCarried(input)))
        needs.push_back(source);
    for (Resource resource : llvm::make_first_range(effects.of(op).accesses))
      if (Vertex *writer = lastWriter.lookup(resource))
        needs.push_back(writer);
  }

  /// If the loop carries `value`, returns the op that computed it in an earlier
  /// iteration. Otherwise returns null.
  Operation *sourceOfCarried(Value value) const {
    // The body may pass one argument on in another's place, even in a cycle.
    for (unsigned hops = 0; hops < body.getNumArguments(); ++hops) {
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

void planLoopOverlap(Block &body, ArrayRef<BodyOp *> ops,
                     const EffectAnalysis &effects) {
  DependenceGraph graph(body, ops, effects);
  graph.findConditionInputs();
  // A barrier keeps iterations from overlapping, so lanes would only add
  // clusters.
  if (!effects.of(body.getParentOp()).barrier())
    graph.findLanes();
}

} // namespace statelift
