#pragma once

#include <cstdint>
#include <span>

namespace statelift {
class Profile;
class UndoLog;
class Watch;
} // namespace statelift

namespace statelift::engine {

struct CompileOptions {
  /// Uses kernels that take their sizes when they run, and that all functions
  /// share. Then a new shape seldom needs new code. The results are the same.
  bool sharesKernels = false;
  /// The caller may fail after a call has ended, and then undo it. So every
  /// write to an argument is saved, and not only those that the call may fail
  /// after.
  bool savesAllWrites = false;
  /// If set, each kernel adds its time there. It must outlive the executable.
  Profile *profile = nullptr;
  /// The most threads that compiling may use.
  int threads = 1;
};

struct CallOptions {
  /// The most threads that one kernel may use.
  int threads = 1;
  /// For each argument, a number that stands for its elements: what was derived
  /// from them holds while it stays the same. Zero says nothing.
  std::span<const uint64_t> versions;
  /// If set, loops ask it whether to stop.
  Watch *watch = nullptr;
  /// For each argument, where to save what is overwritten, or null. After a
  /// failure, the caller undoes these to have its arguments back.
  std::span<UndoLog *const> logs;
};

} // namespace statelift::engine
