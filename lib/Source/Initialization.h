#pragma once

#include "Base/Fail.h"
#include "SavedModel/Initializers.h"

#include <map>

namespace statelift {

/// Runs each of a model's initializers once, and as late as gives the same
/// result as running it at load. One that fails spoils only what it writes.
class Initialization {
public:
  /// Runs the initializers of those names. If it throws, it has changed
  /// nothing.
  using Run = function_ref<void(ArrayRef<std::string>)>;

  explicit Initialization(std::vector<Initializer> all)
      : pending(std::move(all)) {}

  bool isDone() const { return pending.empty(); }

  /// Runs those that read or write a saved variable, which any call may change.
  /// Their failures are left for `runFor` to find.
  void runAtLoad(Run run);
  /// Likewise runs those that write any variable, or one of `tables`.
  void runForState(ArrayRef<std::string> tables, Run run);
  /// Runs those that come before a use of `state`. Throws Error if that leaves
  /// some of it spoiled.
  void runFor(const StateSet &state, Run run);

private:
  /// Returns the pending initializers that share state with `state`, directly
  /// or through one another.
  std::vector<Initializer> relatedTo(StateSet state) const;
  /// Runs those, and returns the error behind each piece of state left spoiled.
  std::map<std::string, Error> runRelated(const StateSet &state, Run run);

  std::vector<Initializer> pending;
};

} // namespace statelift
