#include "Runtime/Journal.h"

#include "Engine/Options.h"
#include "Support/Fail.h"

namespace statelift {

void Journal::record(std::function<void()> undo) {
  std::scoped_lock lock(mutex);
  undos.push_back(std::move(undo));
}

void Journal::keep(Variable &variable, function_ref<Tensor()> value) {
  {
    std::scoped_lock lock(mutex);
    if (!kept.insert(&variable).second)
      return;
  }
  record([&variable, old = value()] { variable.restore(old); });
}

void Journal::beforeAssigning(Variable &variable) {
  if (spansSteps)
    keep(variable, [&] { return variable.current(); });
}

void Journal::beforeOverwriting(Variable &variable) {
  if (spansSteps && variable.read().byteSize() <= engine::kMaxProtectedBytes)
    keep(variable, [&] { return variable.read().clone(); });
}

void Journal::afterOverwriting(Variable &variable) {
  std::scoped_lock lock(mutex);
  if (!kept.contains(&variable))
    exposed.insert(variable.key);
}

std::string Journal::rollBack() {
  for (const std::function<void()> &undo : llvm::reverse(undos))
    undo();
  if (exposed.empty())
    return "";
  return text(
      "\nthese large variables are updated in place, and may have changed: ",
      quotedList(exposed));
}

} // namespace statelift
