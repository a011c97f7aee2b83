#include "Runtime/Journal.h"

#include "Support/Fail.h"
#include "Support/Memory.h"

namespace statelift {
namespace {

/// As in the engine, which protects these within one cluster.
constexpr size_t kMaxKeptBytes = 1 << 20;

} // namespace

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
  if (spansSteps && variable.read().byteSize() <= kMaxKeptBytes)
    keep(variable, [&] { return variable.read().clone(); });
}

void Journal::afterOverwriting(Variable &variable) {
  std::scoped_lock lock(mutex);
  if (!kept.contains(&variable))
    exposed.insert(variable.key);
}

void Journal::rollBackAndFail(const std::exception &error) {
  for (const std::function<void()> &undo : llvm::reverse(undos))
    undo();
  if (exposed.empty())
    fail(explain(error));
  fail(explain(error),
       "\nthese large variables are updated in place, and may have changed: ",
       quotedList(exposed));
}

} // namespace statelift
