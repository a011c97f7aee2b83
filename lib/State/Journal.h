#pragma once

#include "State/Variables.h"
#include "llvm/ADT/DenseSet.h"

namespace statelift {

/// What one call has changed, so that a failure can take it back. Threads may
/// add to it at once.
class Journal {
public:
  /// Notes a change that `undo` takes back, once all later ones are.
  void record(std::function<void()> undo);

  /// Notes that the variable, whose mutex is held, is about to be replaced.
  void beforeAssigning(Variable &variable);
  /// The same, if it is to be overwritten where it lies, by code that saves
  /// what it overwrites in the variable's log.
  void beforeOverwriting(Variable &variable);

  /// One of these ends a call. Neither needs memory.
  void rollBack();
  void commit();

  /// A call of one cluster keeps no variables, since its runner undoes it.
  bool spansSteps = false;

private:
  /// Gives whether this is the call's first change to the variable.
  bool keep(Variable &variable);

  std::mutex mutex;
  std::vector<std::function<void()>> undos;
  DenseSet<Variable *> kept;
};

} // namespace statelift
