#include "Lowering/Rules/Guesses.h"

#include "Dialect/Statelift/Guess.h"
#include "IR/Diagnostics.h"

namespace statelift::lowering {
namespace {

/// When a guess is wrong, the driver compiles other code. Only an export shows
/// the message, so it is worded for one.
constexpr StringLiteral kFixedSizes =
    ". TensorFlow would go on, but an export's sizes are fixed; ";

std::optional<int64_t> sizeInPhase(const Node &n, Guess::Site site) {
  auto found = n.emit.phaseSizes.find(site);
  if (found == n.emit.phaseSizes.end())
    return std::nullopt;
  return found->second;
}

int64_t assume(const Guess &guess, const Expr &holds, const Expr &actual,
               StringRef otherwise) {
  if (Operation *check = holds.emitter().check(holds, otherwise, {actual}))
    markAsGuess(check, guess);
  return guess.size;
}

} // namespace

int64_t guessSize(Node &n, int64_t axis, const Expr &size,
                  std::optional<int64_t> likely, StringRef what) {
  Guess guess{Guess::Basis::Window, {n.id(), axis}, 0};
  if (std::optional<int64_t> sample = sampleOf(size))
    guess = {Guess::Basis::Sample, guess.site, *sample};
  else if (likely && !size.constant())
    guess.size = sizeInPhase(n, guess.site).value_or(*likely);
  else
    return knownIntegers(size, what)[0];
  return assume(guess, size == guess.size, size,
                text(what, " is {}, and not the ", guess.size,
                     " that it was compiled for", kFixedSizes,
                     "pad the data to whole windows, give the inputs that "
                     "move the window as constants, or call the signature "
                     "itself"));
}

int64_t guessCapacity(Node &n, const Expr &needed, int64_t maxLength) {
  if (needed.constant())
    return std::max(maxLength, knownIntegers(needed, "the index")[0]);
  // A list that grows by index is nearly always written in order, so the guess
  // is one more item.
  Guess guess{Guess::Basis::Capacity, {n.id(), 0}, maxLength + 1};
  if (std::optional<int64_t> most = sizeInPhase(n, guess.site))
    guess.size = std::max(maxLength, *most);
  return assume(guess, needed <= guess.size, needed,
                text("the list grows to {} items, but has room for ",
                     guess.size, kFixedSizes,
                     "give the list a size, or call the signature itself"));
}

void guessShape(Node &n, const Expr &isRight, StringRef otherwise) {
  assume({Guess::Basis::Layout, {n.id(), 0}, 1}, isRight,
         convert(isRight, DType::Int64),
         text(otherwise, ". An export's shapes are fixed; pad the values to "
                         "one shape, or call the signature itself"));
}

void guessTrips(const Expr &endsInTime, const Guess &guess, Location where) {
  assume(guess, endsInTime,
         endsInTime.emitter().scalar(guess.size, DType::Int64),
         text("the loop makes more than the {} trips that the window of ",
              literalText(describe(where)), " was compiled for", kFixedSizes,
              "end the loop with the data, give its bound as a constant, or "
              "call the signature itself"));
}

void blameGuesses(Operation *function, const Error &error) {
  function->walk([&](Operation *op) {
    // Only a window's guess can cause a shape error. A sampled size is right
    // for the call at hand, and the other guesses change no shape.
    std::optional<Guess> guess = guessOf(op);
    if (!guess || guess->basis != Guess::Basis::Window)
      return;
    NotStatic problem(text(error.what(), ", if the window of ",
                           describe(op->getLoc()), " has the size ",
                           guess->size),
                      "if it has not, give the inputs that move it as "
                      "constants",
                      NotStatic::Reason::MayNotRun);
    problem.op = guess->site.first;
    throw problem;
  });
}

} // namespace statelift::lowering
