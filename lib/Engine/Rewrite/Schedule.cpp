// List scheduling: of the ops whose operands are ready, the most urgent goes
// next, and ties keep their original order.

#include "Dialect/Library/Ops.h"
#include "Dialect/StableHLO/Ops.h"
#include "Dialect/Statelift/Guess.h"
#include "Dialect/Statelift/Ops.h"
#include "Engine/Rewrite/Prepare.h"

#include <queue>

namespace statelift::engine {
namespace {

enum class Urgency : uint8_t {
  /// Needed by the check that tells whether this code fits the call at all.
  LeadsToSample,
  LeadsToCheck,
  Ordinary,
  Overwrites
};

struct Task {
  Operation *op;
  Urgency urgency = Urgency::Ordinary;
  SmallVector<size_t, 2> users;
  size_t waitingFor = 0;
};

/// Whether the op's result is meant to take the place of an earlier value.
bool overwrites(Operation *op) {
  return isa<hlo::DynamicUpdateSliceOp, hlo::ScatterOp>(op) ||
         (!isa<library::DeriveOp>(op) &&
          llvm::is_contained(op->getUsers(), &op->getBlock()->back()));
}

void scheduleBlock(Block &block) {
  std::vector<Task> tasks;
  DenseMap<Operation *, size_t> indexOf;
  for (Operation &op : block.without_terminator()) {
    size_t index = indexOf[&op] = tasks.size();
    tasks.push_back(
        {&op, overwrites(&op) ? Urgency::Overwrites : Urgency::Ordinary});
    op.walk([&](Operation *inner) {
      if (isa<CheckOp>(inner))
        tasks[index].urgency = Urgency::LeadsToCheck;
      for (Value operand : inner->getOperands()) {
        if (auto source = indexOf.find(operand.getDefiningOp());
            source != indexOf.end()) {
          tasks[source->second].users.push_back(index);
          ++tasks[index].waitingFor;
        }
      }
    });
  }
  for (Task &task : llvm::reverse(tasks)) {
    if (std::optional<Guess> guess = guessOf(task.op);
        guess && guess->basis == Guess::Basis::Sample)
      task.urgency = Urgency::LeadsToSample;
    for (size_t user : task.users)
      if (tasks[user].urgency < Urgency::Ordinary)
        task.urgency = std::min(task.urgency, tasks[user].urgency);
  }

  using Entry = std::pair<Urgency, size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
  for (auto [index, task] : llvm::enumerate(tasks))
    if (task.waitingFor == 0)
      ready.emplace(task.urgency, index);
  while (!ready.empty()) {
    Task &task = tasks[ready.top().second];
    ready.pop();
    task.op->moveBefore(&block.back());
    for (size_t user : task.users)
      if (--tasks[user].waitingFor == 0)
        ready.emplace(tasks[user].urgency, user);
  }
}

} // namespace

void schedule(func::FuncOp function) {
  function.walk([](Block *block) {
    if (!isa<hlo::ShapedOp>(block->getParentOp()))
      scheduleBlock(*block);
  });
}

} // namespace statelift::engine
