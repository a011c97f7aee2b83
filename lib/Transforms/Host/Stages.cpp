// Each op gets a level: an even one if it is compiled, and an odd one if it is
// on the host. The earliest levels give the number of stages. Compiled ops then
// sink as late as they can, which keeps a variable's read with its update and
// empties the clusters that only prepare for later ones.

#include "Transforms/Host/Stages.h"

#include "Analysis/EffectOrder.h"
#include "Dialect/TF/ControlFlow.h"
#include "Lowering/Lowering.h"
#include "Transforms/Rewriting.h"

namespace statelift {
namespace {

struct Task {
  struct Edge {
    size_t from;
    /// The fewest levels between the two.
    int gap;
  };

  Operation *op;
  bool isHost;
  SmallVector<Edge, 2> before;
  /// The webs that it is part of.
  SmallVector<size_t, 1> webs;
  int earliest = 0;
  int limit = 0;
  int level = 0;
  /// The loop needs it to decide whether to make another trip.
  bool steers = false;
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

SmallVector<Value> inputsOf(Operation *op) {
  SmallVector<Value> inputs = capturesOf(op->getRegions());
  llvm::append_range(inputs, op->getOperands());
  return inputs;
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
      findSteering();
    setLimits();
    do
      sink();
    while (gatherWebs());
    raiseAccesses();

    std::map<std::pair<int, bool>, Stage> stages;
    for (const Task &task : tasks)
      stages.try_emplace({task.level, !task.steers}, Stage{task.isHost})
          .first->second.ops.push_back(task.op);
    auto inOrder = llvm::make_second_range(stages);
    return {inOrder.begin(), inOrder.end()};
  }

private:
  void addTask(Operation *op, ArrayRef<Operation *> followed) {
    Task task{op, placement.isHost(op)};
    auto follow = [&](Operation *source, bool apart) {
      auto found = indexOf.find(source);
      if (found == indexOf.end())
        return;
      bool isAlike = tasks[found->second].isHost == task.isHost;
      task.before.push_back({found->second, !isAlike ? 1 : apart ? 2 : 0});
    };
    bool waits = !task.isHost && waitsForValues(op);
    for (Value input : inputsOf(op))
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
            found != indexOf.end()) {
          members.push_back(found->second);
          tasks[found->second].webs.push_back(webs.size());
        }
      if (!members.empty())
        webs.push_back(std::move(members));
    }
  }

  /// Follows what the condition reads back through the body, trip after trip.
  void findSteering() {
    DenseMap<Resource, SmallVector<size_t>> writers;
    for (auto [index, task] : llvm::enumerate(tasks))
      for (auto [resource, access] : effects.of(task.op).accesses)
        if (access == Access::Write)
          writers[resource].push_back(index);

    SmallVector<size_t> pending;
    BitVector isNeeded(block.getNumArguments());
    auto needCarried = [&](Value value) {
      for (auto argument = dyn_cast<BlockArgument>(value);
           argument &&
           argument.getOwner()->getParentOp() == block.getParentOp() &&
           !isNeeded[argument.getArgNumber()];
           argument = dyn_cast<BlockArgument>(value)) {
        isNeeded.set(argument.getArgNumber());
        value = block.back().getOperand(argument.getArgNumber());
        if (indexOf.contains(value.getDefiningOp()))
          pending.push_back(indexOf[value.getDefiningOp()]);
      }
    };
    auto needInputs = [&](Operation *op) {
      llvm::for_each(inputsOf(op), needCarried);
      for (Resource resource : llvm::make_first_range(effects.of(op).accesses))
        pending.append(std::exchange(writers[resource], {}));
    };
    for (Operation &op : block.getParentOp()->getRegion(0).front())
      needInputs(&op);
    while (!pending.empty()) {
      Task &task = tasks[pending.pop_back_val()];
      if (std::exchange(task.steers, true))
        continue;
      needInputs(task.op);
      for (Task::Edge edge : task.before)
        pending.push_back(edge.from);
      for (size_t web : task.webs)
        pending.append(webs[web]);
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
  /// place. In a loop a later read stays there too, so that one stage has the
  /// variable to itself, unless it stands for an access to only a part.
  void raiseAccesses() {
    for (Task &task : tasks) {
      bool isReread = isLoopBody && isa<tf::ReadVariableOp>(task.op) &&
                      !task.before.empty() &&
                      llvm::none_of(task.op->getUsers(), [](Operation *user) {
                        return tf::opName(user).ends_with(tf::kOnValues);
                      });
      if (task.webs.empty() && (isa<tf::AssignVariableOp>(task.op) || isReread))
        task.level = afterSources(task, &Task::level);
    }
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
