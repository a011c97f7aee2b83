#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace statelift {
class Profile;
class Watch;
} // namespace statelift

namespace statelift::engine {

struct CompileOptions {
  /// Uses kernels that take their sizes when they run, and that all functions
  /// share. Then a new shape seldom needs new code. The results are the same.
  bool sharesKernels = false;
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
};

/// A variable up to this size is as it was when a call fails or is stopped,
/// even if that takes a copy. docs/limits.md states it.
inline constexpr int64_t kMaxProtectedBytes = 1 << 20;

/// The aliased arguments that may be partly updated when a call ends early.
struct Exposure {
  std::vector<unsigned> toChecks, toStops;
};

} // namespace statelift::engine
