// Values that must be known when compiling, and what is thrown if they are not.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// Thrown when a value must be known now, and would be if these arguments of
/// the function were.
class NeedsArguments : public Error {
public:
  NeedsArguments(const std::string &message, std::vector<unsigned> arguments)
      : Error(message, ErrorKind::Unsupported),
        arguments(std::move(arguments)) {}

  std::vector<unsigned> arguments;
};

/// Thrown when a shape cannot be made static, as where it depends on data. The
/// function can still run, if it is split at the op.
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

/// The elements of `x`, which a shape depends on. `what` names it in errors.
Tensor knownValue(const Expr &x, StringRef what);
Shape knownIntegers(const Expr &x, StringRef what);

/// The int64 scalar `x` in the call that the code is for, if a few small
/// arguments decide it, and every call computes it.
std::optional<int64_t> sampleOf(const Expr &x);

} // namespace statelift::lowering
