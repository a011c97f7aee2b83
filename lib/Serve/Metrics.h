#pragma once

#include "Serve/Deadline.h"
#include "Serve/Protocol/Failure.h"
#include "Serve/Protocol/Route.h"

#include <array>
#include <atomic>

namespace statelift::serve {

enum class Api : uint8_t { Rest, Grpc };

/// Counts requests, for Prometheus. Every label is a word of our own, so no
/// request can add text or a series. Threads may use it at once.
class Metrics {
public:
  void record(Api api, Method method, Status status, Clock::duration taken);
  /// Returns Prometheus's text format.
  std::string print() const;

  static std::string printGauge(std::string_view name, std::string_view help,
                                int64_t value);

private:
  /// The upper bounds of the histogram's buckets, in seconds.
  static constexpr std::array kBounds{1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03,
                                      0.1,  0.3,  1.0,  3.0,  10.0, 30.0};

  struct Series {
    std::array<std::atomic<uint64_t>, kNumStatuses> byStatus;
    std::array<std::atomic<uint64_t>, kBounds.size() + 1> byTime;
    std::atomic<uint64_t> nanoseconds;
  };

  std::array<std::array<Series, kNumMethods>, 2> series;
};

} // namespace statelift::serve
