// If a guessed size depends only on a loop's counters, we can tell at compile
// time in which iterations the guess holds. One that holds in all of them needs
// no check. One that does not, as for the short last batch of an epoch, splits
// the loop into phases: loops that run one after another, each compiled for the
// sizes of its own iterations.
//
// If the trip count is known only at run time, the loop is guessed to end no
// later than its first short window. That guess is checked before the loop, and
// so before anything that the loop writes.
//
// Phases need plain numbers, so they pin the open sizes that the counters meet.
// A loop whose guesses hold for all sizes has no phases, and pins nothing.

#include "Dialect/Statelift/Guess.h"
#include "Dialect/Statelift/Ops.h"
#include "IR/Diagnostics.h"
#include "Lowering/FunctionLowering.h"
#include "Lowering/Proofs/LoopBounds.h"
#include "Lowering/Rules/Guesses.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift::lowering {
namespace {

/// Each phase is a copy of the body, which must be compiled too.
constexpr int kMaxPhases = 8;
/// The phases of nested loops multiply.
constexpr int kMaxCopies = 64;
/// A size that depends on another is right only once that one is, so a phase
/// may have to be emitted several times.
constexpr int kMaxRevisions = 8;

SmallVector<CheckOp> checksIn(hlo::WhileOp loop) {
  SmallVector<CheckOp> checks;
  loop.getBody().walk([&](CheckOp check) { checks.push_back(check); });
  return checks;
}

/// The first guess that the counters show to be wrong.
struct Miss {
  /// The guess's check. It is null if no guess is wrong, and `trip` is then the
  /// trip count.
  CheckOp check;
  int64_t trip;
};

Miss firstMiss(hlo::WhileOp loop, const Induction &induction) {
  int64_t trips = induction.maxTrips.value_or(Induction::kEndless);
  Miss first{nullptr, trips};
  for (CheckOp check : checksIn(loop)) {
    std::optional<Guess> guess = guessOf(check);
    int64_t trip = guess ? induction.firstFailure(check.getCondition(), trips)
                               .value_or(trips)
                         : trips;
    // A list's capacity is fixed before the loop starts, so it must be
    // corrected from the first iteration on.
    if (trip < trips && guess->basis == Guess::Basis::Capacity)
      trip = 0;
    if (trip < first.trip)
      first = {check, trip};
  }
  return first;
}

/// Records the true sizes in iteration `trip`, for the next phase to be
/// compiled with.
void setPhaseSizes(Emitter &emit, hlo::WhileOp loop, const Induction &induction,
                   int64_t trip) {
  for (CheckOp check : checksIn(loop)) {
    std::optional<Guess> guess = guessOf(check);
    // A guess of a trip count has the site of the window that it is made for,
    // and must not overwrite that window's size.
    if (!guess || guess->basis == Guess::Basis::Trips)
      continue;
    Value actual = check.getWitnesses().front();
    if (std::optional<int64_t> size =
            guess->basis == Guess::Basis::Capacity
                ? induction.largest(actual, induction.maxTrips.value_or(0))
                : induction.valueAt(actual, trip))
      emit.phaseSizes[guess->site] = *size;
  }
}

/// Erases the checks, guesses included, that cannot fail in the first `trips`
/// iterations.
void dropProvenChecks(hlo::WhileOp loop, const Induction &induction,
                      int64_t trips) {
  for (CheckOp check : checksIn(loop))
    if (induction.firstFailure(check.getCondition(), trips) == trips)
      check.erase();
}

/// Erases the checks that hold for all open sizes. Returns whether a guess is
/// left that plain numbers would decide.
bool dropProvenChecks(hlo::WhileOp loop, LoopBounds &bounds) {
  bool needsNumbers = false;
  for (CheckOp check : checksIn(loop))
    if (bounds.holds(check.getCondition()))
      check.erase();
    else if (guessOf(check))
      needsNumbers |= bounds.followsFromCounters(check.getCondition());
  return needsNumbers;
}

/// Replaces the results of `loop` that are its counters by their final values,
/// so that a list's length and a gradient's trip count are formulas.
void foldCounters(Emitter &emit, hlo::WhileOp loop, LoopBounds &bounds,
                  MutableArrayRef<Lowered> results) {
  for (Lowered &result : results)
    forEachLeaf(result, [&](Lowered &leaf) {
      auto carried =
          leaf.value ? dyn_cast<OpResult>(leaf.value.parts()[0]) : nullptr;
      if (!carried || carried.getOwner() != loop)
        return;
      if (std::optional<Size> last = bounds.resultAt(carried.getResultNumber()))
        leaf.value = reshape(emit.number(*last, leaf.dtype), leaf.shape);
    });
}

void eraseOpsAfter(Operation *op) {
  while (op->getNextNode())
    op->getBlock()->back().erase();
}

} // namespace

std::vector<Lowered>
FunctionLowering::lowerPhases(hlo::WhileOp op, std::optional<int64_t> limit) {
  llvm::SaveAndRestore sizes(emit.phaseSizes);
  llvm::SaveAndRestore location(emit.loc);
  std::vector<Lowered> current = operandsOf(op);
  Induction::Known starts;
  int earlierCopies = numCopies;
  int copies = 0;
  for (int phases = 0, revisions = 0;
       phases < kMaxPhases && revisions < kMaxRevisions;) {
    numCopies = 1;
    auto [loop, results] = emitLoopWithStableLayouts(op, current, starts);
    Induction induction(emit, loop, starts, Pinning::AsNeeded, limit);
    if (!induction.maxTrips)
      break;
    Miss miss = firstMiss(loop, induction);
    if (miss.check)
      setPhaseSizes(emit, loop, induction, miss.trip);
    if (miss.check && miss.trip == 0) {
      loop.erase();
      ++revisions;
      continue;
    }
    copies += numCopies;
    if (copies > kMaxCopies)
      break;
    numCopies = std::max(earlierCopies, copies);
    dropProvenChecks(loop, induction, miss.trip);
    if (!miss.check)
      return results;
    starts = induction.stopAfter(miss.trip);
    current = std::move(results);
    if (limit)
      *limit -= miss.trip;
    ++phases;
  }
  fail(ErrorKind::Unsupported, "it changes too often");
}

std::optional<std::vector<Lowered>>
FunctionLowering::lowerWithUnknownTripCount(hlo::WhileOp op, hlo::WhileOp loop,
                                            const Induction &induction) {
  auto [check, trip] = firstMiss(loop, induction);
  std::optional<Guess> guess = check ? guessOf(check) : std::nullopt;
  if (!guess || guess->basis != Guess::Basis::Window ||
      check->getParentOp() != loop)
    return std::nullopt;
  // The iteration with the short window is included if possible. An empty
  // window is not worth a phase, and a short one may not fit some later op.
  bool isShort = induction.valueAt(check.getWitnesses().front(), trip) > 0;
  for (int64_t limit = trip + isShort; limit >= trip; --limit) {
    try {
      Expr outlasts = induction.outlasts(limit);
      if (!outlasts)
        break;
      guessTrips(~outlasts, {Guess::Basis::Trips, guess->site, limit},
                 check.getLoc());
      return lowerPhases(op, limit);
    } catch (const Error &error) {
      rethrowIfTransient(error);
      // The unsplit loop remains correct, since its guesses are checked at run
      // time.
      eraseOpsAfter(loop);
    }
  }
  eraseOpsAfter(loop);
  return std::nullopt;
}

std::vector<Lowered> FunctionLowering::lowerLoop(hlo::WhileOp op) {
  Induction::Known starts;
  auto [loop, results] = emitLoopWithStableLayouts(op, operandsOf(op), starts);
  LoopBounds bounds(emit, loop);
  Induction induction(emit, loop, starts,
                      dropProvenChecks(loop, bounds) ? Pinning::AsNeeded
                                                     : Pinning::Never);
  if (!induction.maxTrips) {
    if (auto phased = lowerWithUnknownTripCount(op, loop, induction)) {
      loop.erase();
      return *phased;
    }
  } else if (Miss miss = firstMiss(loop, induction); miss.check) {
    try {
      std::vector<Lowered> phased = lowerPhases(op);
      loop.erase();
      return phased;
    } catch (const NeedsArguments &) {
      throw;
    } catch (const Error &error) {
      rethrowIfTransient(error);
      if (induction.isExact() && miss.check->getParentOp() == loop) {
        NotStatic problem(text("the size of ", describe(miss.check.getLoc()),
                               " depends on a loop's trip, and ", error.what()),
                          "pad the data to whole windows");
        problem.op = guessOf(miss.check)->site.first;
        throw problem;
      }
      // A call may never reach the wrong guess, and the guess's check detects
      // it if one does.
      eraseOpsAfter(loop);
    }
  }
  if (induction.maxTrips)
    dropProvenChecks(loop, induction, *induction.maxTrips);
  foldCounters(emit, loop, bounds, results);
  return results;
}

} // namespace statelift::lowering
