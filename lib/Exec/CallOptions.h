#pragma once

#include <cstdint>
#include <span>

namespace statelift {
class CancellationToken;
} // namespace statelift

namespace statelift::exec {

class DerivedValues;
class UndoLog;

struct CallOptions {
  /// The most threads that one kernel may use.
  int threads = 1;
  /// For each argument that is an unwritten variable, what has been derived
  /// from its value. The other entries are null. If the span is empty, the call
  /// caches nothing that depends on an argument.
  std::span<DerivedValues *const> derived;
  /// The call's open sizes, in the order of the SizeSpace that the code was
  /// compiled in. They have passed its guards. Specialized code needs none.
  std::span<const int64_t> openSizes;
  /// If set, loops poll it, and throw Cancelled once it says so.
  CancellationToken *cancellation = nullptr;
  /// For each argument, the log that its overwritten parts are saved in, or
  /// null. After a failure, the caller undoes these to restore its arguments.
  std::span<UndoLog *const> logs;
};

} // namespace statelift::exec
