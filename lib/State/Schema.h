#pragma once

#include "State/Tables.h"
#include "State/Variables.h"

namespace statelift {

class ModelFiles;

/// The variables and tables that a model has, and how each of them starts. All
/// its states share this.
class Schema {
public:
  /// Drops the schema's reference to a starting value that the caller's state
  /// is writing, if there is no other state to read it. A model that has no
  /// forks then writes its weights in place, and holds only one copy of them.
  template <typename T>
  void releaseUnlessForked(StartingValue<T> &start) noexcept {
    if (!start.peek() || start.isPinned() || numStates > 1)
      return;
    std::scoped_lock lock(statesMutex);
    if (numStates == 1)
      start.release();
  }

  Variables variables;
  Tables tables;
  /// The only files that a kernel may read. Null if there are none.
  ModelFiles *files = nullptr;

private:
  friend class State;

  /// Keeps a state from being made while a starting value is released.
  std::mutex statesMutex;
  std::atomic<int64_t> numStates = 0;
};

} // namespace statelift
