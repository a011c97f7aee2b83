// Values that must be known when compiling, and what is thrown if they are not.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// Thrown when a value must be known now, and would be if these arguments of
/// the function were.
class NeedsArguments : public Error {
public:
  NeedsArguments(const std::string &message, std::vector<unsigned> arguments)
      : Error(message), arguments(std::move(arguments)) {}

  std::vector<unsigned> arguments;
};

/// Thrown when a shape cannot be made static, as where it depends on data. The
/// function can still run, if it is split at the op.
class NotStatic : public Error {
public:
  enum class Kind : uint8_t {
    /// It depends on data, but on no trip of a loop.
    NeedsValues,
    Varies,
    /// The op does not fit these shapes, but is in a branch or a loop that may
    /// not run.
    MayNotRun,
  };

  NotStatic(const std::string &cause, StringRef remedy,
            Kind kind = Kind::Varies)
      : Error(text(cause, remedy.empty() ? "" : "; ", remedy)), cause(cause),
        kind(kind) {}

  std::string cause;
  Kind kind;
  OpId op = 0;
};

/// The elements of `x`, which a shape depends on. `what` names it in errors.
Tensor knownValue(const Expr &x, StringRef what);
Shape knownIntegers(const Expr &x, StringRef what);

/// The int64 scalar `x` in the call that the code is for, if a few small
/// arguments decide it, and every call computes it.
std::optional<int64_t> sampleOf(const Expr &x);

} // namespace statelift::lowering
