// Each op gets a level, which is even if the op is compiled and odd if it is on
// the host. The ops of one level form a stage.
//
// 1. Give each op its earliest level. That fixes the number of stages.
// 2. Sink the compiled ops as late as they can go. That keeps a variable's read
//    with its update, and empties the clusters that only prepare inputs for
//    later ones.
// 3. Raise the ops of each web to one level, and each assignment to the level
//    of the value that it stores.

#include "Transforms/Clustering/Stages.h"

#include "Analysis/EffectOrder.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Clustering/LoopOverlap.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

struct Task : BodyOp {
  struct Edge {
    size_t from;
    /// The least difference between the levels of the two ops.
    int gap;
  };

  SmallVector<Edge, 2> before;
  bool isInWeb = false;
  int earliest = 0;
  int limit = 0;
  int level = 0;
};

/// Whether a rule inside `op` needs a value that an earlier stage computes.
bool waitsForValues(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return inner->hasAttr(kNeedsValues) || inner->hasAttr(kNotStatic)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

class StageAssigner {
public:
  StageAssigner(Block &block, const Placement &placement,
                const EffectAnalysis &effects)
      : block(block), placement(placement), effects(effects),
        isLoopBody(isRegionLoop(block.getParentOp()) &&
                   block.getParent()->getRegionNumber() == 1) {}

  std::vector<Stage> run() {
    EffectOrder order(block, effects);
    for (Operation &op : block.without_terminator())
      if (!needsNoCluster(&op))
        addTask(&op, order.predecessorsOf(&op));
    findWebs();
    if (isLoopBody)
      planLoopOverlap(
          block, llvm::to_vector_of<BodyOp *>(llvm::make_pointer_range(tasks)),
          effects);
    setLimits();
    do
      sink();
    while (gatherWebs());
    raiseAssignments();

    std::map<std::tuple<int, bool, size_t>, Stage> stages;
    for (const Task &task : tasks)
      stages
          .try_emplace({task.level, !task.feedsCondition, task.lane},
                       Stage{task.isHost})
          .first->second.ops.push_back(task.op);
    auto inOrder = llvm::make_second_range(stages);
    return {inOrder.begin(), inOrder.end()};
  }

private:
  void addTask(Operation *op, ArrayRef<Operation *> followed) {
    Task task{{op, placement.isHost(op)}};
    auto follow = [&](Operation *source, bool apart) {
      auto found = indexOf.find(source);
      if (found == indexOf.end())
        return;
      bool isAlike = tasks[found->second].isHost == task.isHost;
      task.before.push_back({found->second, !isAlike ? 1 : apart ? 2 : 0});
      task.needs.push_back(found->second);
    };
    bool waits = !task.isHost && waitsForValues(op);
    for (Value input : inputsAndCapturesOf(op))
      follow(input.getDefiningOp(), waits && !placement.isConfined(input) &&
                                        !isFirstRead(input.getDefiningOp()));
    for (Operation *source : followed)
      follow(source, false);
    task.earliest = afterSources(task, &Task::earliest);
    indexOf[op] = tasks.size();
    tasks.push_back(std::move(task));
  }

  /// Whether `op` is a read that follows nothing in the block. It becomes an
  /// argument of whichever cluster it is in, and so needs no earlier stage.
  bool isFirstRead(Operation *op) const {
    return isa_and_present<tf::ReadVariableOp>(op) && indexOf.contains(op) &&
           tasks[indexOf.at(op)].before.empty();
  }

  int afterSources(const Task &task, int Task::*level) const {
    int result = task.isHost ? 1 : 0;
    for (auto [from, gap] : task.before)
      result = std::max(result, tasks[from].*level + gap);
    return result;
  }

  void findWebs() {
    for (const Web &web : llvm::make_second_range(placement.webs)) {
      SmallVector<size_t> members;
      for (Operation *op : web)
        if (auto found = indexOf.find(placement.unitOf(op));
            found != indexOf.end())
          members.push_back(found->second);
      // Linking the members in a ring makes each depend on all the others.
      for (auto [index, member] : llvm::enumerate(members)) {
        tasks[member].needs.push_back(members[(index + 1) % members.size()]);
        tasks[member].isInWeb = true;
      }
      webs.push_back(std::move(members));
    }
  }

  /// Sets the latest level of each op. In a loop's body, what the next
  /// iteration needs is not delayed, since the iterations could then not
  /// overlap.
  void setLimits() {
    int last = 0;
    BitVector isFollowed(tasks.size());
    for (const Task &task : tasks) {
      last = std::max(last, task.earliest & ~1);
      for (Task::Edge edge : task.before)
        isFollowed.set(edge.from);
    }
    for (auto [index, task] : llvm::enumerate(tasks)) {
      bool endsIteration =
          !isFollowed[index] ||
          llvm::is_contained(
              llvm::make_second_range(effects.of(task.op).accesses),
              Access::Write) ||
          llvm::is_contained(task.op->getUsers(), &block.back());
      task.limit =
          task.isHost || task.feedsCondition || (isLoopBody && endsIteration)
              ? task.earliest
              : last;
    }
  }

  void sink() {
    for (Task &task : tasks)
      task.level = task.limit;
    for (const Task &task : llvm::reverse(tasks))
      for (auto [from, gap] : task.before)
        tasks[from].level = std::min(tasks[from].level, task.level - gap);
  }

  /// Limits the ops of each web to the lowest level that any of them has, where
  /// their inputs allow that. Returns whether any limit changed.
  bool gatherWebs() {
    bool changed = false;
    for (ArrayRef<size_t> members : webs) {
      int level = INT_MAX;
      for (size_t member : members)
        level = std::min(level, tasks[member].level);
      for (size_t member : members) {
        if (Task &task = tasks[member];
            task.earliest <= level && level < task.level) {
          task.limit = level;
          changed = true;
        }
      }
    }
    return changed;
  }

  /// Moves each assignment to the stage that computes its value, so that the
  /// variable is updated in place.
  void raiseAssignments() {
    for (Task &task : tasks)
      if (!task.isInWeb && isa<tf::AssignVariableOp>(task.op))
        task.level = afterSources(task, &Task::level);
  }

  Block &block;
  const Placement &placement;
  const EffectAnalysis &effects;
  bool isLoopBody;

  std::vector<Task> tasks;
  DenseMap<Operation *, size_t> indexOf;
  std::vector<SmallVector<size_t>> webs;
};

} // namespace

std::vector<Stage> findStages(Block &block, const Placement &placement,
                              const EffectAnalysis &effects) {
  return StageAssigner(block, placement, effects).run();
}

} // namespace statelift
