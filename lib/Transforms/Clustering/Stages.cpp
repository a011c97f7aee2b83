// Each op gets a level: an even one if it is compiled, and an odd one if it is
// on the host. The earliest levels give the number of stages. Compiled ops then
// sink as late as they can, which keeps a variable's read with its update and
// empties the clusters that only prepare for later ones.

#include "Transforms/Clustering/Stages.h"

#include "Analysis/EffectOrder.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Clustering/LoopOverlap.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

struct Task : TripOp {
  struct Edge {
    size_t from;
    /// The fewest levels between the two.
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

class Leveller {
public:
  Leveller(Block &block, const Placement &placement,
           const EffectAnalysis &effects)
      : block(block), placement(placement), effects(effects),
        isLoopBody(isRegionLoop(block.getParentOp()) &&
                   block.getParent()->getRegionNumber() == 1) {}

  std::vector<Stage> run() {
    EffectOrder order(block, effects);
    for (Operation &op : block.without_terminator())
      if (!isFree(&op))
        addTask(&op, order.predecessorsOf(&op));
    findWebs();
    if (isLoopBody)
      findTripRoles(
          block, llvm::to_vector_of<TripOp *>(llvm::make_pointer_range(tasks)),
          effects);
    setLimits();
    do
      sink();
    while (gatherWebs());
    raiseAssignments();

    std::map<std::tuple<int, bool, size_t>, Stage> stages;
    for (const Task &task : tasks)
      stages
          .try_emplace({task.level, !task.steers, task.lane},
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

  /// Such a read becomes an argument of whichever cluster it is in.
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
      // In a ring, each member leads to all the others.
      for (auto [index, member] : llvm::enumerate(members)) {
        tasks[member].needs.push_back(members[(index + 1) % members.size()]);
        tasks[member].isInWeb = true;
      }
      webs.push_back(std::move(members));
    }
  }

  /// What one trip leaves for the next is not put off, or they could not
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
      bool endsTrip = !isFollowed[index] ||
                      llvm::is_contained(
                          llvm::make_second_range(effects.of(task.op).accesses),
                          Access::Write) ||
                      llvm::is_contained(task.op->getUsers(), &block.back());
      task.limit = task.isHost || task.steers || (isLoopBody && endsTrip)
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

  /// Holds each web to the level of its first member, where all can be there.
  /// Says whether that changed anything.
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

  /// An assignment stays with the op whose result it stores, to be done in
  /// place.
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
  return Leveller(block, placement, effects).run();
}

} // namespace statelift
