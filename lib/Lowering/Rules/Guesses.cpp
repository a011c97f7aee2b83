#include "Lowering/Rules/Guesses.h"

#include "Dialect/Statelift/Guess.h"
#include "IR/Diagnostics.h"
#include "Lowering/Rules/Operands.h"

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

/// The first of the `witnesses` is the true size. The guess holds only the
/// sample of an open size, so one whose basis is a sample must be of a fixed
/// size.
void assume(const Guess &guess, const Expr &holds, const Exprs &witnesses,
            StringRef otherwise) {
  if (Operation *check = holds.emitter().check(holds, otherwise, witnesses))
    markAsGuess(check, guess);
}

} // namespace

Size guessSize(Node &n, int64_t axis, const Expr &size,
               std::optional<Size> likely, StringRef what) {
  Guess::Site site{n.id(), axis};
  std::optional<int64_t> sample = sampleOf(size);
  if (!sample && (!likely || size.isKnown()))
    return knownSizes(size, what)[0];
  std::optional<int64_t> number = sample ? sample : sizeInPhase(n, site);
  Size guessed = number ? *number : *likely;
  CheckMessage message{n.emit, text(what, " is {}, and not the "), {size}};
  message.append(guessed);
  message.pattern += text(" that it was compiled for", kFixedSizes,
                          "pad the data to whole windows, give the inputs that "
                          "move the window as constants, or call the signature "
                          "itself");
  assume({sample ? Guess::Basis::Sample : Guess::Basis::Window, site,
          guessed.sample()},
         size == guessed, message.witnesses, message.pattern);
  return guessed;
}

Size guessCapacity(Node &n, const Expr &needed, Size maxLength) {
  if (needed.isKnown())
    return maxSize(maxLength, knownSizes(needed, "the index")[0]);
  // A list that grows by index is nearly always written in order, so the guess
  // is one more item.
  Size capacity = maxLength + 1;
  Guess::Site site{n.id(), 0};
  if (std::optional<int64_t> most = sizeInPhase(n, site))
    capacity = maxSize(maxLength, *most);
  CheckMessage message{
      n.emit, "the list grows to {} items, but has room for ", {needed}};
  message.append(capacity);
  message.pattern +=
      text(kFixedSizes, "give the list a size, or call the signature itself");
  assume({Guess::Basis::Capacity, site, capacity.sample()}, needed <= capacity,
         message.witnesses, message.pattern);
  return capacity;
}

void guessShape(Node &n, const Expr &isRight, StringRef otherwise) {
  assume({Guess::Basis::Layout, {n.id(), 0}, 1}, isRight,
         {convert(isRight, DType::Int64)},
         text(otherwise, ". An export's shapes are fixed; pad the values to "
                         "one shape, or call the signature itself"));
}

void guessTrips(const Expr &endsInTime, const Guess &guess, Location where) {
  assume(guess, endsInTime,
         {endsInTime.emitter().scalar(guess.size, DType::Int64)},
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
