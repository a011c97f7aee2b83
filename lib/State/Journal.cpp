#include "State/Journal.h"

#include "llvm/ADT/STLExtras.h"

namespace statelift {

void Journal::record(std::function<void()> undo) {
  std::scoped_lock lock(mutex);
  undos.push_back(std::move(undo));
}

// The variable goes back to the tensor that it had, as that was. Writes to any
// later tensor need no undoing, and its log does not cover them.
bool Journal::keep(Variable &variable) {
  {
    std::scoped_lock lock(mutex);
    if (!spansSteps || !kept.insert(&variable).second)
      return false;
  }
  record([&variable, old = variable.current()]() mutable {
    variable.undoLog.undo();
    variable.restore(std::move(old));
  });
  return true;
}

void Journal::beforeAssigning(Variable &variable) { keep(variable); }

void Journal::beforeOverwriting(Variable &variable) {
  if (keep(variable))
    variable.undoLog.begin(variable.current());
}

void Journal::rollBack() {
  for (const std::function<void()> &undo : llvm::reverse(undos))
    undo();
}

void Journal::commit() {
  for (Variable *variable : kept)
    variable->undoLog.end();
}

} // namespace statelift
