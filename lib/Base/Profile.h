#pragma once

#include "statelift/Visibility.h"

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <string>

namespace statelift {

/// Records how often each kernel has run, and for how long. It is thread-safe.
class STATELIFT_API Profile {
public:
  class Entry {
  public:
    void add(std::chrono::nanoseconds time) {
      ++runs;
      nanoseconds += time.count();
    }

  private:
    friend class Profile;
    std::atomic<int64_t> runs = 0;
    std::atomic<int64_t> nanoseconds = 0;
  };

  /// Returns the entry for a `kind` of kernel, such as "convolution", that
  /// computes `node`. It lives as long as the profile.
  Entry &entry(const std::string &node, const std::string &kind);

  /// Returns a table of the kernels that have run, the slowest first.
  std::string report() const;

private:
  mutable std::mutex mutex;
  std::map<std::pair<std::string, std::string>, Entry> entries;
};

} // namespace statelift
