#include "Analysis/EffectOrder.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Passes.h"

namespace statelift {

#define GEN_PASS_DEF_BREAKUPISLANDS
#include "Transforms/Passes.h.inc"

namespace {

using executor::IslandOp;
using Controls = llvm::SmallSetVector<Value, 4>;

/// Whether TensorFlow's runtime could skip the op's effects unless its control
/// output is waited for.
bool needsControlOutput(Operation *op) {
  auto stateless = op->getAttrOfType<BoolAttr>("is_stateless");
  return isa<tf::IfOp, tf::CaseOp, tf::WhileOp>(op) && !stateless.getValue();
}

/// Gives an empty island an op that does nothing, since each island must wrap
/// one.
void fillEmpty(IslandOp island) {
  Operation &yield = island.getBody().front().back();
  OpBuilder builder(&yield);
  unsigned count = yield.getNumOperands();
  yield.setOperands(tf::create(builder, island.getLoc(),
                               count == 0   ? "NoOp"
                               : count == 1 ? "Identity"
                                            : "IdentityN",
                               yield.getOperands(), yield.getOperandTypes())
                        ->getResults());
}

/// Returns one control edge that waits for all of `controls`, or null if there
/// are none.
Value join(OpBuilder &builder, Location loc, ArrayRef<Value> controls) {
  if (controls.size() <= 1)
    return controls.empty() ? nullptr : controls.front();
  return executor::wrapInIsland(
             builder, tf::create(builder, loc, "NoOp", {}, {}), controls)
      .getControl();
}

void addControl(Operation *node, Value control) {
  // A data edge from the same node already implies the order.
  if (llvm::none_of(node->getOperands(), [&](Value operand) {
        return operand.getDefiningOp() == control.getDefiningOp();
      }))
    node->insertOperands(node->getNumOperands(), control);
}

class GraphSplitter {
public:
  GraphSplitter(executor::GraphOp graph, const EffectAnalysis &effects)
      : graph(graph), nodes(graph.getBody().front()), effects(effects) {}

  void run() {
    for (IslandOp island :
         llvm::make_early_inc_range(nodes.getOps<IslandOp>())) {
      if (llvm::hasSingleElement(island.getBody().front()))
        fillEmpty(island);
      else if (!island.getWrapped())
        split(island);
    }
    for (IslandOp island : nodes.getOps<IslandOp>())
      if (needsControlOutput(island.getWrapped()) &&
          island.getControl().use_empty())
        graph.getFetch().getValuesMutable().append(island.getControl());
  }

private:
  /// Returns a control edge for all that must precede the island's ops, or
  /// null.
  Value entryOf(IslandOp island, OpBuilder &builder) {
    Controls controls(llvm::from_range, island.getControlInputs());
    // The island also waited for the source of a value that it only passes
    // through.
    for (Value yielded : tf::yieldedBy(island.getBody()))
      if (auto source = yielded.getDefiningOp<IslandOp>();
          source && source->getBlock() == &nodes)
        controls.insert(source.getControl());
    return join(builder, island.getLoc(), controls.getArrayRef());
  }

  void split(IslandOp island) {
    Block &body = island.getBody().front();
    EffectOrder order(body, effects);
    OpBuilder builder(island);
    Value entry = entryOf(island, builder);

    DenseMap<Operation *, IslandOp> islandOf;
    DenseSet<Operation *> pieces;
    DenseSet<Operation *> followed;
    SmallVector<IslandOp> inOrder;
    for (Operation &op :
         llvm::make_early_inc_range(body.without_terminator())) {
      Controls controls;
      for (Operation *earlier : order.predecessorsOf(&op)) {
        controls.insert(islandOf[earlier].getControl());
        followed.insert(islandOf[earlier]);
      }
      bool isFirst = controls.empty();
      op.walk([&](Operation *inner) {
        for (Value operand : inner->getOperands()) {
          if (pieces.contains(operand.getDefiningOp())) {
            followed.insert(operand.getDefiningOp());
            isFirst = false;
          }
        }
      });
      if (isFirst && entry)
        controls.insert(entry);
      controls.insert_range(awaitedBy.lookup(&op));

      IslandOp piece =
          executor::wrapInIsland(builder, &op, controls.getArrayRef());
      for (auto [result, output] :
           llvm::zip(op.getResults(), piece.getOutputs()))
        result.replaceAllUsesExcept(output, op.getNextNode());
      islandOf[&op] = piece;
      pieces.insert(piece);
      inOrder.push_back(piece);
    }

    SmallVector<Value> last;
    for (IslandOp piece : inOrder)
      if (!followed.contains(piece) || needsControlOutput(piece.getWrapped()))
        last.push_back(piece.getControl());
    if (!island->use_empty())
      redirectUses(island, join(builder, island.getLoc(), last));
    island.erase();
  }

  /// Redirects the uses of a split island. Each user waited for the whole
  /// island, and so now waits for `exit`.
  void redirectUses(IslandOp island, Value exit) {
    SetVector<Operation *> users;
    for (Value output : island.getOutputs())
      users.insert_range(output.getUsers());
    for (auto [output, yielded] :
         llvm::zip(island.getOutputs(), tf::yieldedBy(island.getBody())))
      output.replaceAllUsesWith(yielded);
    island.getControl().replaceAllUsesWith(exit);

    for (Operation *user : users) {
      Operation *node = nodes.findAncestorOpInBlock(*user);
      auto later = dyn_cast<IslandOp>(node);
      if (later && !later.getWrapped() &&
          user != &later.getBody().front().back())
        awaitedBy[later.getBody().front().findAncestorOpInBlock(*user)].insert(
            exit);
      else
        addControl(node, exit);
    }
  }

  executor::GraphOp graph;
  Block &nodes;
  const EffectAnalysis &effects;
  /// The control edges that each op must wait for, once the island around it is
  /// split.
  DenseMap<Operation *, Controls> awaitedBy;
};

struct BreakUpIslands : impl::BreakUpIslandsBase<BreakUpIslands> {
  void runOnOperation() override {
    EffectAnalysis effects(getOperation());
    SmallVector<executor::GraphOp> graphs;
    // Outer graphs are split first, since splitting an inner one adds ops that
    // the analysis has not seen.
    getOperation().walk<WalkOrder::PreOrder>(
        [&](executor::GraphOp graph) { graphs.push_back(graph); });
    for (executor::GraphOp graph : graphs)
      GraphSplitter(graph, effects).run();
  }
};

} // namespace
} // namespace statelift
