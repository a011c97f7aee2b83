#pragma once

#include "Runtime/Variables.h"
#include "llvm/ADT/DenseSet.h"

#include <set>

namespace statelift {

/// What one call has changed, so that a failure can take it back. Threads may
/// add to it at once.
class Journal {
public:
  /// Notes a change that `undo` takes back, once all later ones are.
  void record(std::function<void()> undo);

  /// Notes that the variable, whose mutex is held, is about to be replaced.
  void beforeAssigning(Variable &variable);
  /// The same, if it is to be overwritten where it lies. A large one is not
  /// kept, since the copy would cost more than a sparse update does.
  void beforeOverwriting(Variable &variable);
  void afterOverwriting(Variable &variable);

  /// Takes back all that it can. Gives a line to add to the error, if some
  /// variables may stay changed.
  [[nodiscard]] std::string rollBack();

  /// A call of one cluster keeps no variables, since the engine protects them.
  bool spansSteps = false;

private:
  void keep(Variable &variable, function_ref<Tensor()> value);

  std::mutex mutex;
  std::vector<std::function<void()>> undos;
  DenseSet<Variable *> kept;
  std::set<StringRef> exposed;
};

} // namespace statelift
