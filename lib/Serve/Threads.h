#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

namespace statelift::serve {

/// A bounded number of threads, each of which runs one task.
class Threads {
public:
  explicit Threads(int limit) : limit(limit) {}

  /// Returns false if there are too many, for us or for the system. An
  /// exception ends only its task.
  template <typename Task>
  bool tryToStart(Task task) {
    std::scoped_lock lock(mutex);
    if (count >= limit)
      return false;
    try {
      std::thread([this, task = std::move(task)]() mutable {
        run(std::move(task));
        std::scoped_lock lock(mutex);
        if (--count == 0)
          ended.notify_all();
      }).detach();
    } catch (const std::exception &) {
      return false;
    }
    ++count;
    return true;
  }

  void waitForAll() {
    std::unique_lock lock(mutex);
    ended.wait(lock, [&] { return count == 0; });
  }

private:
  template <typename Task>
  static void run(Task task) try {
    task();
  } catch (const std::exception &) {
    // Tasks answer their own errors, so this one had no memory even for that.
    return;
  }

  std::mutex mutex;
  std::condition_variable ended;
  int count = 0;
  int limit;
};

} // namespace statelift::serve
