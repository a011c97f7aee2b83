// TensorFlow 1 has no structured branches. A Switch makes one of its outputs
// dead, a node with a dead input does not run, and a Merge takes whichever
// input is alive. So each node has a guard: the conjunction of predicates under
// which it runs. Consecutive nodes with the same guard form a run, which
// becomes one If. Values leave that If wrapped in optionals.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Builders.h"

#include <map>
#include <set>

namespace statelift {

/// One term of a guard: the index of a predicate, and the value that it must
/// have.
using Term = std::pair<unsigned, bool>;
using Guard = std::set<Term>;

/// A value, and the guard under which it is alive.
struct GuardedValue {
  Value value;
  Guard guard;
};

/// Fills a block with guarded ops. Every function throws Error.
class GuardedBlock {
public:
  explicit GuardedBlock(OpBuilder &builder)
      : outside(builder), inside(builder.getContext()) {}
  GuardedBlock(const GuardedBlock &) = delete;
  ~GuardedBlock();

  /// Returns a builder of ops that run only if `guard` holds. It is valid until
  /// the next call.
  OpBuilder &under(const Guard &guard, Location loc);
  /// Returns a builder of ops that always run, ahead of those of the current
  /// guard.
  OpBuilder &unguarded() { return outside; }
  /// Returns `value` in the form that ops at `builder` can use. A value from a
  /// finished run is unwrapped from its optional.
  Value use(OpBuilder &builder, Value value) const;

  Term termFor(Value predicate, bool wanted);
  /// If the guards differ only in the polarity of one term, returns that term
  /// as `first` has it. Otherwise returns an empty optional.
  static std::optional<Term> difference(const Guard &first,
                                        const Guard &second);
  Value predicateOf(Term term) const { return predicates[term.first]; }

private:
  Value holds(const Guard &guard, Location loc);
  void closeRun();

  OpBuilder &outside;
  OpBuilder inside;
  Guard current;
  Value currentTest;
  std::unique_ptr<Block> run;
  /// For each value of a closed run, the optional that holds it.
  DenseMap<Value, Value> optionals;
  llvm::SetVector<Value> predicates;
  std::map<Guard, Value> tests;
};

/// Builds a tf.IfRegion. `fill` builds the branch for each outcome, and returns
/// the values that it yields.
ValueRange
createBranches(OpBuilder &builder, Location loc, Value predicate,
               function_ref<SmallVector<Value>(OpBuilder &, bool)> fill);

} // namespace statelift
