#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace statelift {
class CancellationToken;
class Profile;
class UndoLog;
} // namespace statelift

namespace statelift::engine {

class DerivedValues;

struct CompileOptions {
  /// Uses kernels that take their sizes when they run, and that all functions
  /// share. Then a new shape seldom needs new code. The results are the same.
  bool sharesKernels = false;
  /// The caller may fail after a call has ended, and then undo it. So every
  /// write to an argument is saved, and not only those that the call may fail
  /// after.
  bool savesAllWrites = false;
  /// For each argument, whether it is a variable that the signature never
  /// writes. Each call must give the `derived` of those.
  std::vector<bool> isUnwritten;
  /// If set, each kernel adds its time there. It must outlive the executable.
  Profile *profile = nullptr;
  /// The most threads that compiling may use.
  int threads = 1;
};

struct CallOptions {
  /// The most threads that one kernel may use.
  int threads = 1;
  /// For each argument, what has been derived from its value, or null unless it
  /// is an unwritten variable.
  std::span<DerivedValues *const> derived;
  /// If set, loops ask it whether to stop.
  CancellationToken *cancellation = nullptr;
  /// For each argument, where to save what is overwritten, or null. After a
  /// failure, the caller undoes these to have its arguments back.
  std::span<UndoLog *const> logs;
};

} // namespace statelift::engine
