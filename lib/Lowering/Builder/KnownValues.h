// Evaluates the values that shapes depend on at compile time, and defines the
// errors for when that is not possible.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// Thrown when a value must be known at compile time, and would be if the
/// values of these arguments of the function were.
class NeedsArguments : public Error {
public:
  NeedsArguments(const std::string &message, std::vector<unsigned> arguments,
                 bool needsOnlyLast)
      : Error(message, ErrorKind::Unsupported), arguments(std::move(arguments)),
        needsOnlyLast(needsOnlyLast) {}

  std::vector<unsigned> arguments;
  /// The last element of the one argument, which is a vector, would do.
  bool needsOnlyLast;
};

/// Thrown when a shape cannot be made static, as where it depends on data. The
/// function can still run, if it is split at the op. Its text shows the samples
/// of open sizes, since a pin would have each new size lowered again.
class NotStatic : public Error {
public:
  enum class Reason : uint8_t {
    /// The shape depends on data, but is the same in every iteration of a loop.
    NeedsValues,
    /// The shape differs between iterations or between branches.
    Varies,
    /// The op refuses these shapes, but it is in a branch or a loop that a call
    /// may never enter. The error has the kind of that refusal.
    MayNotRun,
  };

  NotStatic(const std::string &cause, StringRef remedy,
            Reason reason = Reason::Varies,
            ErrorKind kind = ErrorKind::Unsupported)
      : Error(text(cause, remedy.empty() ? "" : "; ", remedy), kind),
        cause(cause), reason(reason) {}

  std::string cause;
  Reason reason;
  /// The op at which the function must be split.
  OpId op = 0;
};

/// Rethrows an error that says nothing about the program being lowered, such as
/// a lack of memory. A handler that recovers from errors calls this first.
void rethrowIfTransient(const Error &error);

/// Returns the elements of `x`, which some shape depends on. Throws
/// NeedsArguments or NotStatic if they are not known. `what` names the value in
/// those errors.
Tensor knownValue(const Expr &x, StringRef what);
/// Returns them as sizes, which may be open.
Sizes knownSizes(const Expr &x, StringRef what);
/// Returns them as plain numbers, and so pins those that are open.
Shape knownIntegers(const Expr &x, StringRef what);

/// Returns the value of the int64 scalar `x` in the call that the code is
/// compiled for. Returns an empty optional unless `x` is outside all branches
/// and loops, and depends only on a few small arguments.
std::optional<int64_t> sampleOf(const Expr &x);

} // namespace statelift::lowering
