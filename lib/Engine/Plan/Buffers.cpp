// Buffer assignment is register coalescing: the two ends of a copy share a
// buffer if they are never alive at once, and the copy is then free.

#include "Engine/Plan/InsertSaves.h"
#include "Sizes/SizeSpace.h"
#include "llvm/ADT/IntEqClasses.h"

namespace statelift::engine {
namespace {

using exec::Buffer;

/// Smaller buffers stay in the cache in any case.
constexpr int64_t kMinOverwrittenBytes = 4096;
/// A smaller variable is worked on in a copy for as long as a check or a
/// cancellation can end the call. That is quicker than saves, and may keep it
/// in registers.
constexpr int64_t kMaxCopiedBytes = 1 << 20;

class Assigner {
public:
  explicit Assigner(Plan &plan)
      : plan(plan), lifetimes(plan), classes(plan.valueOfCell.size()),
        pinned(plan.valueOfCell.size()) {}

  void run(bool savesAllWrites) {
    pinOutsideBuffers();
    for (auto [a, b] : plan.ties)
      merge(a, b);
    // The first copies are of the donated arguments.
    size_t numDonated = llvm::count(plan.isDonated, true);
    coalesce(ArrayRef(lifetimes.copies).take_front(numDonated));
    protectFromEarlyEnds();
    // Of the rest, those that would run most often go first.
    auto rest = MutableArrayRef(lifetimes.copies).drop_front(numDonated);
    std::ranges::sort(rest, {}, [](const Lifetimes::Copy &copy) {
      return std::pair(-copy.loopDepth, copy.to);
    });
    coalesce(rest);
    overwriteInputs(plan.steps);
    place();
    dropFreeCopies(plan.steps);
    insertSaves(plan, lifetimes,
                savesAllWrites
                    ? lifetimes.end
                    : std::max({lifetimes.lastCheck, lifetimes.lastLoop,
                                lifetimes.lastLibraryCall}));
  }

private:
  void pin(auto &&cells, Buffer::Home home) {
    for (auto [position, cell] : llvm::enumerate(cells))
      pinned[cell] = {home, static_cast<int64_t>(position),
                      SizeSpace::encode(plan.bytesOf(cell))};
  }

  void pinOutsideBuffers() {
    pin(llvm::concat<Cell>(plan.arguments, plan.results), Buffer::Home::Caller);
    pin(plan.constants, Buffer::Home::Constant);
    pin(plan.derived, Buffer::Home::Derived);
    // These outlast the call, so nothing may overwrite them.
    for (Cell cell : llvm::concat<Cell>(plan.constants, plan.derived))
      lifetimes.ofCell[cell].add(lifetimes.written[cell], lifetimes.end);
    for (auto [argument, isDonated] : llvm::zip(plan.arguments, plan.isDonated))
      if (!isDonated)
        lifetimes.ofCell[argument].add(0, lifetimes.end);
  }

  void merge(Cell a, Cell b) {
    a = classes.findLeader(a);
    b = classes.findLeader(b);
    if (a == b)
      return;
    Cell leader = classes.join(a, b);
    Cell other = leader == a ? b : a;
    lifetimes.ofCell[leader].absorb(lifetimes.ofCell[other]);
    if (!pinned[leader])
      pinned[leader] = pinned[other];
  }

  void coalesce(ArrayRef<Lifetimes::Copy> copies) {
    for (auto [from, to, loopDepth] : copies) {
      Cell a = classes.findLeader(from);
      Cell b = classes.findLeader(to);
      if (!(pinned[a] && pinned[b]) &&
          !lifetimes.ofCell[a].overlaps(lifetimes.ofCell[b]))
        merge(a, b);
    }
  }

  /// A kernel that writes where it has just read touches less memory.
  void overwriteInputs(ArrayRef<Step> steps) {
    for (const Step &step : steps) {
      for (ArrayRef<Step> block : step.blocks)
        overwriteInputs(block);
      for (Cell input : step.overwritable) {
        for (Cell output : step.writes) {
          Cell a = classes.findLeader(input);
          Cell b = classes.findLeader(output);
          if (!pinned[a] && !pinned[b] && plan.dtypeOf(a) == plan.dtypeOf(b) &&
              plan.bytesOf(a).is(plan.bytesOf(b)) &&
              plan.typicalBytesOf(a) >= kMinOverwrittenBytes &&
              !lifetimes.ofCell[a].overlaps(lifetimes.ofCell[b]))
            merge(a, b);
        }
      }
    }
  }

  /// After a wrong guess the call is made again, so then a variable of any size
  /// must be as it was.
  void protectFromEarlyEnds() {
    for (Cell argument : plan.arguments)
      lifetimes.ofCell[classes.findLeader(argument)].add(
          0, plan.typicalBytesOf(argument) <= kMaxCopiedBytes
                 ? std::max(lifetimes.lastCheck, lifetimes.lastLoop)
                 : lifetimes.lastGuess);
  }

  void place() {
    plan.buffers.resize(plan.valueOfCell.size());
    for (Cell cell = 0; cell < plan.valueOfCell.size(); ++cell) {
      plan.bufferOfCell.push_back(classes.findLeader(cell));
      if (plan.bufferOfCell.back() == cell)
        plan.buffers[cell] = pinned[cell] ? *pinned[cell] : addTemporary(cell);
    }
  }

  Buffer addTemporary(Cell cell) {
    exec::Temporary &temporary = plan.temporaries.emplace_back();
    // Lifetimes are rounded to whole steps, since a step cannot read one buffer
    // and write another that partly overlaps it.
    if (const Lifetime &lifetime = lifetimes.ofCell[cell]; !lifetime.isEmpty())
      temporary = {SizeSpace::encode(plan.bytesOf(cell)), lifetime.first() / 2,
                   lifetime.last() / 2};
    for (auto [start, end] : lifetimes.pairedLoops) {
      if (temporary.firstStep <= end / 2 && start / 2 <= temporary.lastStep) {
        temporary.firstStep = std::min(temporary.firstStep, start / 2);
        temporary.lastStep = std::max(temporary.lastStep, end / 2);
      }
    }
    return {Buffer::Home::Arena, std::ssize(plan.temporaries) - 1};
  }

  void dropFreeCopies(std::vector<Step> &steps) const {
    llvm::erase_if(steps, [&](const Step &step) {
      return step.kind == Step::Kind::Copy &&
             (plan.bufferOfCell[step.reads[0]] ==
                  plan.bufferOfCell[step.writes[0]] ||
              plan.bytesOf(step.writes[0]).is(0));
    });
    for (Step &step : steps)
      for (std::vector<Step> &block : step.blocks)
        dropFreeCopies(block);
  }

  Plan &plan;
  Lifetimes lifetimes;
  llvm::IntEqClasses classes;
  /// For each class's leader, its buffer if that lies outside the arena.
  std::vector<std::optional<Buffer>> pinned;
};

} // namespace

void assignBuffers(Plan &plan, bool savesAllWrites) {
  Assigner(plan).run(savesAllWrites);
}

} // namespace statelift::engine
