#pragma once

#include <chrono>
#include <iostream>
#include <string>
#include <unistd.h>
#include <utility>

namespace statelift {

/// A bar on standard error, if that is a terminal and the work takes long.
class ProgressBar {
public:
  explicit ProgressBar(int64_t total) : total(total) {}
  ProgressBar(const ProgressBar &) = delete;
  ~ProgressBar() { erase(); }

  void show(int64_t done) {
    if (!isOnTerminal || done == total || Clock::now() < nextDrawing)
      return;
    nextDrawing = Clock::now() + kPeriod;
    double share = static_cast<double>(done) / static_cast<double>(total);
    std::chrono::duration<double> left =
        (Clock::now() - start) * (1 - share) / share;
    std::string bar(static_cast<size_t>(share * kWidth), '#');
    bar.resize(kWidth, '.');
    std::cerr << kClearLine << bar << " " << done << "/" << total << ", "
              << static_cast<int64_t>(left.count()) + 1 << " s left";
    isDrawn = true;
  }

  /// Erases the bar, so that other output can be printed.
  void erase() {
    if (std::exchange(isDrawn, false))
      std::cerr << kClearLine;
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t kWidth = 30;
  static constexpr auto kPeriod = std::chrono::milliseconds(100);
  static constexpr const char *kClearLine = "\r\033[K";

  int64_t total;
  bool isOnTerminal = isatty(STDERR_FILENO) != 0;
  bool isDrawn = false;
  Clock::time_point start = Clock::now();
  Clock::time_point nextDrawing = start + 5 * kPeriod;
};

} // namespace statelift
