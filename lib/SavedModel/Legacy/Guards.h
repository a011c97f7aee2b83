// TensorFlow 1 has no branches. A Switch makes one of its outputs dead, a node
// with a dead input does not run, and a Merge takes whichever input is alive.
// So each node has a guard: what must hold for it to run. A run of nodes with
// one guard becomes an If, whose values leave in optionals.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Builders.h"

#include <map>
#include <set>

namespace statelift {

/// A predicate, by its number, and the value that it must have.
using Term = std::pair<unsigned, bool>;
using Guard = std::set<Term>;

/// A value, and when it is alive.
struct Wire {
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

  /// A builder of ops that run if `guard` holds. It lasts until the next call.
  OpBuilder &under(const Guard &guard, Location loc);
  /// A builder of ops that always run, before those of the current guard.
  OpBuilder &unguarded() { return outside; }
  /// `value`, as ops at `builder` must refer to it.
  Value use(OpBuilder &builder, Value value) const;

  Term termFor(Value predicate, bool wanted);
  /// The one term in which the guards differ, as `first` has it.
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

/// Makes a tf.IfRegion. `fill` gives what the branch for each outcome yields.
ValueRange
createBranches(OpBuilder &builder, Location loc, Value predicate,
               function_ref<SmallVector<Value>(OpBuilder &, bool)> fill);

} // namespace statelift
