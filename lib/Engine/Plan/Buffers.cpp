// Buffer assignment is register coalescing: the two ends of a copy share a
// buffer if they are never alive at once, and the copy is then free.

#include "Base/Fail.h"
#include "Engine/Plan/Saves.h"
#include "llvm/ADT/IntEqClasses.h"

namespace statelift::engine {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kMaxArenaBytes = int64_t{1} << 60;
/// Smaller buffers stay in the cache in any case.
constexpr int64_t kMinOverwrittenBytes = 4096;
/// A smaller variable is worked on in a copy for as long as a check or a stop
/// can end the call. That is quicker than saves, and may keep it in registers.
constexpr int64_t kMaxCopiedBytes = 1 << 20;

/// Hands out the first gap that fits.
class Arena {
public:
  int64_t take(int64_t bytes) {
    auto gap = llvm::find_if(
        gaps, [&](auto span) { return span.second - span.first >= bytes; });
    auto [start, end] = *gap;
    gaps.erase(gap);
    if (start + bytes != end)
      gaps[start + bytes] = end;
    return start;
  }

  void giveBack(int64_t start, int64_t bytes) {
    int64_t end = start + bytes;
    if (auto next = gaps.extract(end))
      end = next.mapped();
    auto after = gaps.upper_bound(start);
    bool joins = after != gaps.begin() && std::prev(after)->second == start;
    gaps[joins ? std::prev(after)->first : start] = end;
  }

private:
  /// From the start of each to its end.
  std::map<int64_t, int64_t> gaps{{0, INT64_MAX}};
};

class Assigner {
public:
  explicit Assigner(Plan &plan)
      : plan(plan), lifetimes(plan), classes(plan.valueOfCell.size()),
        entryOf(plan.valueOfCell.size()) {}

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
    insertSaves(plan, lifetimes,
                savesAllWrites
                    ? lifetimes.end
                    : std::max({lifetimes.lastCheck, lifetimes.lastLoop,
                                lifetimes.lastLibraryCall}));
  }

private:
  void pinOutsideBuffers() {
    for (auto [entry, cell] : llvm::enumerate(
             llvm::concat<Cell>(plan.arguments, plan.results, plan.constants)))
      entryOf[cell] = entry;
    for (Cell constant : plan.constants)
      lifetimes.ofCell[constant].add(0, lifetimes.end);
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
    if (!entryOf[leader])
      entryOf[leader] = entryOf[other];
  }

  void coalesce(ArrayRef<Lifetimes::Copy> copies) {
    for (auto [from, to, loopDepth] : copies) {
      Cell a = classes.findLeader(from);
      Cell b = classes.findLeader(to);
      if (!(entryOf[a] && entryOf[b]) &&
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
          if (!entryOf[a] && !entryOf[b] &&
              plan.dtypeOf(a) == plan.dtypeOf(b) &&
              plan.bytesOf(a) == plan.bytesOf(b) &&
              plan.bytesOf(a) >= kMinOverwrittenBytes &&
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
          0, plan.bytesOf(argument) <= kMaxCopiedBytes
                 ? std::max(lifetimes.lastCheck, lifetimes.lastLoop)
                 : lifetimes.lastGuess);
  }

  void place() {
    std::vector<Cell> inArena;
    size_t numOfCaller = plan.arguments.size() + plan.results.size();
    plan.buffers.resize(plan.valueOfCell.size());
    for (Cell cell = 0; cell < plan.valueOfCell.size(); ++cell) {
      plan.bufferOfCell.push_back(classes.findLeader(cell));
      if (plan.bufferOfCell.back() != cell)
        continue;
      Buffer &buffer = plan.buffers[cell];
      buffer.bytes = plan.bytesOf(cell);
      if (std::optional<size_t> entry = entryOf[cell]) {
        bool isConstant = *entry >= numOfCaller;
        buffer.home =
            isConstant ? Buffer::Home::Constant : Buffer::Home::Caller;
        buffer.position =
            static_cast<int64_t>(*entry - (isConstant ? numOfCaller : 0));
      } else if (buffer.bytes != 0 && !lifetimes.ofCell[cell].isEmpty()) {
        inArena.push_back(cell);
      }
    }
    packArena(inArena);
  }

  /// In the order in which the buffers come alive.
  void packArena(std::vector<Cell> &cells) {
    std::ranges::sort(
        cells, {}, [&](Cell cell) { return lifetimes.ofCell[cell].first(); });
    Arena arena;
    std::multimap<Time, Buffer> byLastStep;
    for (Cell cell : cells) {
      // Whole steps, since buffers that only partly overlap cannot be shared
      // by a read and a write.
      Time start = lifetimes.ofCell[cell].first() / 2;
      while (!byLastStep.empty() && byLastStep.begin()->first < start) {
        Buffer dead = byLastStep.extract(byLastStep.begin()).mapped();
        arena.giveBack(dead.position, dead.bytes);
      }
      Buffer &buffer = plan.buffers[cell];
      buffer.bytes =
          llvm::divideCeilSigned(buffer.bytes, kAlignment) * kAlignment;
      buffer.position = arena.take(buffer.bytes);
      byLastStep.emplace(lifetimes.ofCell[cell].last() / 2, buffer);
      plan.arenaBytes =
          std::max(plan.arenaBytes, buffer.position + buffer.bytes);
      require(plan.arenaBytes < kMaxArenaBytes,
              "the function needs more memory than can be addressed");
    }
  }

  Plan &plan;
  Lifetimes lifetimes;
  llvm::IntEqClasses classes;
  /// For each class's leader, its place among the arguments, results and
  /// constants, if it is one of those.
  std::vector<std::optional<size_t>> entryOf;
};

} // namespace

void assignBuffers(Plan &plan, bool savesAllWrites) {
  Assigner(plan).run(savesAllWrites);
}

} // namespace statelift::engine
