#include "Driver/Verdicts.h"

#include "Lowering/Lowering.h"

namespace statelift {

Verdicts &Verdicts::operator=(const Verdicts &other) {
  if (this != &other) {
    byOp = other.byOp;
    numLearned = other.count();
  }
  return *this;
}

void Verdicts::learn(const lowering::NotStatic &problem, int64_t knownThen) {
  // An op that a pass has made is not in the module that `mark` is given.
  if (problem.op == 0)
    return;
  Verdict &verdict = byOp[problem.op];
  auto wasTried = [&](int64_t since) {
    return 0 < since && since <= knownThen;
  };
  require(!wasTried(verdict.notStaticSince), problem.kind(), problem.what());
  int64_t &since = problem.reason == lowering::NotStatic::Reason::NeedsValues &&
                           !wasTried(verdict.needsValuesSince)
                       ? verdict.needsValuesSince
                       : verdict.notStaticSince;
  if (since == 0)
    since = ++numLearned;
  verdict.cause = problem.cause;
}

void Verdicts::mark(ModuleOp module) const {
  if (byOp.empty())
    return;
  module.walk([&](Operation *op) {
    if (auto found = byOp.find(idOf(op)); found != byOp.end())
      op->setAttr(found->second.notStaticSince ? kNotStatic : kNeedsValues,
                  StringAttr::get(op->getContext(), found->second.cause));
  });
}

} // namespace statelift
