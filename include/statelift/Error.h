#pragma once

#include "statelift/Visibility.h"

#include <cstdint>
#include <stdexcept>
#include <string>

namespace statelift {

/// What went wrong, for programs that act on an error and do not only show it.
enum class ErrorKind : uint8_t {
  /// An input, a name, an option or a path that the caller gave does not fit.
  BadInput,
  /// The model's own code refused its data, as with an Assert or a bad index.
  FailedCheck,
  /// The model is sound, but uses what statelift cannot run or export.
  Unsupported,
  /// A model's file, a state file or an array's file is malformed or cut short.
  DamagedFile,
  OutOfMemory,
  /// LoadOptions::shouldStop asked for the call to end.
  Cancelled,
};

/// A problem with a model or its inputs, worded for the person who has it.
class STATELIFT_API Error : public std::runtime_error {
public:
  explicit Error(const std::string &message,
                 ErrorKind kind = ErrorKind::BadInput)
      : std::runtime_error(message), errorKind(kind) {}

  ErrorKind kind() const { return errorKind; }

private:
  ErrorKind errorKind;
};

} // namespace statelift
