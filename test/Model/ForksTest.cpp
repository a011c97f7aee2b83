// Forks and calls on many threads. These tests also run under ThreadSanitizer.

#include "Helpers/Ledger.h"
#include "Helpers/ModelFile.h"
#include "statelift/statelift.h"

#include <future>
#include <gtest/gtest.h>

namespace statelift::testing {
namespace {

constexpr int kThreads = 4;
constexpr int kCalls = 50;
constexpr int64_t kLength = 1000;

Model loadLedger(const LoadOptions &options = {}) {
  Model model(ModelFile(kLedger).path, options);
  model.setVariable("a", rowOf(kLength, 0));
  model.setVariable("b", rowOf(kLength, 0));
  return model;
}

int32_t call(Model &model, std::string_view signature,
             const std::vector<Tensor> &inputs = {}) {
  return model.signature(signature).call(inputs)[0].as<int32_t>()[0];
}

/// Returns how often the model has moved, which every element must agree on.
int32_t movesOf(const Model &model) {
  Tensor a = model.variable("a");
  int32_t moves = a.as<int32_t>()[0];
  EXPECT_EQ(a.bytes(), rowOf(kLength, moves).bytes());
  return moves;
}

void onThreads(const std::function<void(int)> &work) {
  std::vector<std::future<void>> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread)
    threads.push_back(std::async(std::launch::async, work, thread));
  for (std::future<void> &thread : threads)
    thread.get();
}

TEST(Forks, RunAtOnceFromAColdStartAndSeeOnlyTheirOwnWrites) {
  Model model = loadLedger();
  onThreads([&](int thread) {
    Model fork = model.fork();
    for (int i = 0; i < kCalls + thread; ++i) {
      EXPECT_EQ(call(fork, "move", {rowOf(1 + i % 5, 2)}), 2 * (1 + i % 5));
      EXPECT_EQ(call(fork, "move_on_host", {rowOf(1, 1)}), i + 1);
    }
    EXPECT_EQ(movesOf(fork), 2 * (kCalls + thread));
  });
  EXPECT_EQ(movesOf(model), 0);
  EXPECT_EQ(call(model, "count"), 0);
}

TEST(Forks, AreWholeWhileTheirModelIsBeingWritten) {
  Model model = loadLedger();
  onThreads([&](int thread) {
    for (int i = 0; i < kCalls; ++i) {
      if (thread < 2) {
        call(model, "move_on_host", {rowOf(1, 1)});
        continue;
      }
      Model fork = model.fork();
      int32_t moves = movesOf(fork);
      EXPECT_EQ(call(fork, "move_on_host", {rowOf(1, 1)}), moves + 1);
      EXPECT_EQ(call(fork, "total"), 0);
    }
  });
  EXPECT_EQ(movesOf(model), 2 * kCalls);
}

TEST(Forks, RollBackWithoutWritingWhatTheyShare) {
  Model model = loadLedger();
  call(model, "move_on_host", {rowOf(1, 1)});
  onThreads([&](int) {
    Model fork = model.fork();
    for (int i = 0; i < kCalls; ++i) {
      EXPECT_THROW(call(fork, "move_on_host", {rowOf(1, 0)}), Error);
      EXPECT_EQ(call(fork, "count"), 1);
    }
    EXPECT_EQ(movesOf(fork), 1);
  });
}

TEST(Forks, OutliveTheirModel) {
  std::optional<Model> model = loadLedger();
  call(*model, "move_on_host", {rowOf(1, 1)});
  Model fork = model->fork();
  model.reset();
  EXPECT_EQ(call(fork, "move_on_host", {rowOf(1, 1)}), 2);
  EXPECT_EQ(movesOf(fork), 2);
}

TEST(Calls, NeverSeeHalfOfAnotherOrAFailedOne) {
  Model model = loadLedger();
  onThreads([&](int thread) {
    for (int i = 0; i < kCalls; ++i) {
      EXPECT_EQ(call(model, "total"), 0);
      if (thread == 0)
        call(model, "move", {rowOf(1 + i % 7, 1)});
      else if (thread == 1)
        call(model, "move_on_host", {rowOf(1 + i % 7, 1)});
      else if (thread == 2)
        EXPECT_THROW(call(model, "move_on_host", {rowOf(2, 0)}), Error);
      else
        EXPECT_LE(movesOf(model), 2 * kCalls);
    }
  });
  EXPECT_EQ(movesOf(model), 2 * kCalls);
  EXPECT_EQ(call(model, "count"), kCalls);
}

/// Runs `work` while an endless call that only reads is in progress.
void whileWatching(const std::function<void(Model &)> &work) {
  std::atomic<bool> isWatching = false;
  std::atomic<bool> isDone = false;
  std::thread::id self = std::this_thread::get_id();
  // The watcher ends when the work has. Any wait of the work's is cancelled.
  Model model = loadLedger({.shouldStop = [&] {
    if (std::this_thread::get_id() == self)
      return isWatching.load();
    isWatching = true;
    isWatching.notify_all();
    return isDone.load();
  }});
  Model compiled = model.fork();
  compiled.setVariable("a", rowOf(kLength, -1));
  call(compiled, "watch");
  call(compiled, "total");
  call(compiled, "count");
  call(compiled, "move", {rowOf(1, 1)});

  std::thread watcher([&] { EXPECT_THROW(call(model, "watch"), Error); });
  isWatching.wait(false);
  EXPECT_NO_THROW(work(model));
  isDone = true;
  watcher.join();
}

TEST(Calls, ThatWriteNothingOverlap) {
  whileWatching([](Model &model) {
    EXPECT_EQ(call(model, "total"), 0);
    EXPECT_EQ(call(model, "count"), 0);
    Model fork = model.fork();
    call(fork, "move", {rowOf(1, 1)});
    EXPECT_EQ(movesOf(fork), 1);
    EXPECT_EQ(movesOf(model), 0);
  });
}

TEST(Calls, ThatWriteWaitForThoseThatRead) {
  whileWatching([](Model &model) {
    try {
      call(model, "move", {rowOf(1, 1)});
      ADD_FAILURE() << "the call did not wait";
    } catch (const Error &error) {
      EXPECT_EQ(error.kind(), ErrorKind::Cancelled);
    }
    EXPECT_EQ(movesOf(model), 0);
  });
}

} // namespace
} // namespace statelift::testing
