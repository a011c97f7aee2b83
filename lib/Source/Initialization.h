#pragma once

#include "Base/Fail.h"
#include "SavedModel/Initializers.h"
#include "State/ReadWriteLock.h"

#include <map>

namespace statelift {

/// Runs each of a model's initializers once. It puts each off until its state
/// is needed, where that gives the same result as running it at load. One that
/// fails makes only the state that it writes unusable. Threads may use it at
/// once.
class Initialization {
public:
  /// Runs the initializers of those names. If it throws, it has changed
  /// nothing.
  using Run = function_ref<void(ArrayRef<std::string>)>;

  explicit Initialization(std::vector<Initializer> all)
      : pending(std::move(all)) {}

  bool isDone() const;

  /// Runs those that read or write a saved variable, which any call may change.
  /// Their failures are left for `runFor` to find.
  void runAtLoad(Run run, CancellationToken &cancellation);
  /// Likewise runs those that write any variable, or one of `tables`.
  void runForState(ArrayRef<std::string> tables, Run run,
                   CancellationToken &cancellation);
  /// Runs those that must come before a use of `state`. Throws Error if one
  /// that writes some of it fails.
  void runFor(const StateSet &state, Run run, CancellationToken &cancellation);

private:
  /// Returns the pending initializers that share state with `state`, directly
  /// or through one another.
  std::vector<Initializer> relatedTo(StateSet state) const;
  /// Runs those. Returns an error for each variable or table that a failed one
  /// was to write.
  std::map<std::string, Error> runRelated(const StateSet &state, Run run,
                                          CancellationToken &cancellation);

  /// Held while initializers run. One may be endless, so the wait for this lock
  /// can be cancelled.
  ReadWriteLock running;
  mutable std::mutex pendingMutex;
  /// An initializer stays here until it has taken effect.
  std::vector<Initializer> pending;
};

} // namespace statelift
