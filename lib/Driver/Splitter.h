// "Whole or split", for a signature and for each of its clusters alike.
//
// A function is first tried whole, as one piece of compiled code. Where its
// shapes turn out not to be static, the op at fault becomes a verdict, and the
// function is split at that op. Each cluster of the split is again tried whole,
// and what it learns makes the next call split the function around it anew.
#pragma once

#include "Driver/Code.h"
#include "Driver/SplitProgram.h"

namespace statelift {

/// Runs one function whole or split. Threads may use it at once.
class Splitter {
public:
  /// `module` is normalized, and must outlive the splitter. This gives an id to
  /// each of its ops that has none. For a cluster, `outer` has the verdicts of
  /// the function that it was split from.
  Splitter(ModuleOp module, Compiler &compiler, Verdicts *outer = nullptr);

  /// Calls `whole` and, if that returns a problem, `split`. `whole` is null for
  /// a function that has host ops.
  void run(Call &call, function_ref<Problem()> whole,
           function_ref<void(const SplitProgram &)> split);

  /// What has been learnt so far. The compiler's mutex must be held.
  const Verdicts &verdicts() const { return *learnt; }

private:
  void makeSplit(const Problem &problem);
  void learn(const lowering::NotStatic &problem);

  ModuleOp module;
  Compiler &compiler;
  /// The ops from this id on are the function's own, and not `outer`'s.
  OpId firstOwnOp;
  Verdicts own;
  /// The verdicts that the function is split by: `outer`, or else its own.
  Verdicts *learnt;
  /// How many verdicts there were when the function was made.
  int64_t numKnown;

  /// Earlier splits stay, since other calls may still be running them.
  std::vector<std::unique_ptr<SplitProgram>> splits;
  std::atomic<const SplitProgram *> latest = nullptr;
};

} // namespace statelift
