#pragma once

#include "Text/Llvm.h"

#include <chrono>
#include <filesystem>
#include <mutex>

namespace statelift {

using Clock = std::chrono::steady_clock;

/// A record of when each op ran, and on which thread. It is thread-safe.
class Trace {
public:
  /// `trip` is the iteration of the innermost host loop around the op, if there
  /// is one.
  void add(StringRef op, StringRef node, std::optional<int64_t> trip,
           Clock::time_point start, Clock::time_point end);

  /// Writes the events in Chrome's trace event format. Throws Error.
  void write(const std::filesystem::path &file) const;

private:
  struct Event {
    std::string op;
    std::string node;
    std::optional<int64_t> trip;
    uint64_t thread;
    Clock::time_point start;
    Clock::time_point end;
  };

  mutable std::mutex mutex;
  Clock::time_point origin = Clock::now();
  std::vector<Event> events;
};

} // namespace statelift
