#include "Engine/Plan/Lifetimes.h"

namespace statelift::engine {
namespace {

class Walk {
public:
  Walk(const Plan &plan, Lifetimes &result)
      : checks(plan.checks), result(result), depthOf(plan.valueOfCell.size()) {
    result.ofCell.resize(plan.valueOfCell.size());
    result.written.resize(plan.valueOfCell.size());
    define(plan.arguments, 0);
    define(plan.constants, 0);
    visit(plan.steps);
    result.end = tick();
    use(plan.results, result.end);
  }

private:
  /// A branch or a loop that the walk is in.
  struct Scope {
    bool isLoop;
    /// The start of the op, and the start of this block of it.
    Time opStart;
    Time blockStart;
    /// The cells from outside a loop, which must last for all its iterations.
    SetVector<Cell> captured;
  };

  Time tick() { return now += 2; }

  void define(ArrayRef<Cell> cells, Time time) {
    for (Cell cell : cells) {
      result.written[cell] = time;
      result.ofCell[cell].add(time, time);
      depthOf[cell] = scopes.size();
    }
  }

  void use(ArrayRef<Cell> cells, Time time) {
    for (Cell cell : cells) {
      MutableArrayRef<Scope> between =
          MutableArrayRef(scopes).drop_front(depthOf[cell]);
      if (auto *loop = llvm::find_if(between, std::mem_fn(&Scope::isLoop));
          loop != between.end()) {
        loop->captured.insert(cell);
        continue;
      }
      Time until = time;
      for (const Scope &branch : llvm::reverse(between)) {
        result.ofCell[cell].add(branch.blockStart, until);
        until = branch.opStart;
      }
      result.ofCell[cell].add(result.written[cell], until);
    }
  }

  void visit(ArrayRef<Step> steps) {
    Time previousStart = 0;
    for (const Step &step : steps) {
      Time start = now + 2;
      if (step.kind == Step::Kind::Loop)
        visitLoop(step);
      else if (step.kind == Step::Kind::Branch)
        visitBranches(step);
      else if (step.kind == Step::Kind::Derive)
        visitDerivation(step);
      else
        visitSimple(step);
      if (step.isBesidePrevious)
        result.pairedLoops.emplace_back(previousStart, now);
      previousStart = start;
    }
  }

  void visitSimple(const Step &step) {
    Time time = tick();
    bool isCopy = step.kind == Step::Kind::Copy;
    for (Cell cell : step.reads)
      use(cell, isCopy || llvm::is_contained(step.overwritable, cell)
                    ? time
                    : time + 1);
    define(step.writes, time + 1);
    if (isCopy)
      result.copies.push_back({step.reads[0], step.writes[0],
                               static_cast<int>(llvm::count_if(
                                   scopes, std::mem_fn(&Scope::isLoop)))});
    if (step.kind == Step::Kind::Library)
      result.lastLibraryCall = time;
    if (step.kind == Step::Kind::Check) {
      result.lastCheck = time;
      if (checks[step.index].guess)
        result.lastGuess = time;
    }
  }

  void visitBranches(const Step &step) {
    Time start = tick();
    use(step.reads, start);
    for (auto [block, yields] : llvm::zip(step.blocks, step.yields)) {
      scopes.push_back({false, start, tick()});
      visit(block);
      use(yields, tick());
      scopes.pop_back();
    }
    define(step.writes, tick());
  }

  /// A derivation is like a single branch, and allocates its results.
  void visitDerivation(const Step &step) {
    visitBranches(step);
    result.lastLibraryCall = now;
  }

  void visitLoop(const Step &step) {
    Time start = tick();
    use(step.initial, start);
    scopes.push_back({true, start, start});
    define(step.arguments, start + 1);
    visit(step.blocks[0]);
    use(step.reads, tick());
    visit(step.blocks[1]);
    Time end = tick();
    use(step.yields[0], end);
    Scope scope = std::move(scopes.back());
    scopes.pop_back();
    use(scope.captured.getArrayRef(), end);
    define(step.writes, end + 1);
    result.lastLoop = end;
    // A check in the loop runs again after all the writes of an iteration.
    for (Time *last : {&result.lastCheck, &result.lastGuess})
      if (*last > start)
        *last = end;
  }

  ArrayRef<exec::Check> checks;
  Lifetimes &result;
  Time now = 0;
  std::vector<Scope> scopes;
  /// How many scopes are around the place where each cell is written.
  std::vector<size_t> depthOf;
};

} // namespace

void Lifetime::add(Time first, Time last) {
  auto next = spans.upper_bound(last);
  while (next != spans.begin() && std::prev(next)->second >= first) {
    first = std::min(first, std::prev(next)->first);
    last = std::max(last, std::prev(next)->second);
    spans.erase(std::prev(next));
  }
  spans.emplace_hint(next, first, last);
}

void Lifetime::absorb(Lifetime &other) {
  if (spans.size() < other.spans.size())
    spans.swap(other.spans);
  for (auto [first, last] : other.spans)
    add(first, last);
  other.spans.clear();
}

bool Lifetime::overlaps(const Lifetime &other) const {
  if (spans.size() < other.spans.size())
    return other.overlaps(*this);
  return llvm::any_of(other.spans, [&](auto span) {
    auto next = spans.upper_bound(span.second);
    return next != spans.begin() && std::prev(next)->second >= span.first;
  });
}

Lifetimes::Lifetimes(const Plan &plan) { Walk(plan, *this); }

} // namespace statelift::engine
