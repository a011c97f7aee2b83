// Runs tasks in a random order that their inputs allow.
#pragma once

#include "Base/Fail.h"

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <vector>

namespace statelift::testing {

/// A value, or a control edge, that arrives at some time.
using Future = std::shared_ptr<std::optional<int32_t>>;
using Futures = std::vector<Future>;

inline Future makeFuture(std::optional<int32_t> value = std::nullopt) {
  return std::make_shared<std::optional<int32_t>>(value);
}

class Dataflow {
public:
  explicit Dataflow(std::mt19937 &random) : random(random) {}

  /// Runs `action` once `inputs` have arrived. Each task draws one random
  /// priority and keeps it, so some are delayed for as long as possible.
  /// Drawing again at each step would seldom leave a task far behind.
  void when(Futures inputs, std::function<void()> action) {
    tasks.emplace(random(), Task{std::move(inputs), std::move(action)});
  }

  /// Runs tasks until `futures` have arrived, and returns their values.
  std::vector<int32_t> await(const Futures &futures) {
    while (!haveArrived(futures)) {
      auto next = llvm::find_if(tasks, [](const auto &entry) {
        return haveArrived(entry.second.inputs);
      });
      require(next != tasks.end(), "the graph is deadlocked");
      tasks.extract(next).mapped().action();
    }
    std::vector<int32_t> values;
    for (const Future &future : futures)
      values.push_back(**future);
    return values;
  }

private:
  struct Task {
    Futures inputs;
    std::function<void()> action;
  };

  static bool haveArrived(const Futures &futures) {
    return llvm::all_of(
        futures, [](const Future &future) { return future->has_value(); });
  }

  std::mt19937 &random;
  std::multimap<uint32_t, Task> tasks;
};

} // namespace statelift::testing
