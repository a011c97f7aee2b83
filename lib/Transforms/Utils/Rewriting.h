// Queries and rewrites of control flow that several passes share.
#pragma once

#include "Analysis/CallGraph.h"
#include "llvm/ADT/BitVector.h"

namespace statelift {

/// Whether `op` is a loop with regions, TensorFlow's or StableHLO's.
bool isRegionLoop(Operation *op);
/// Whether `op` is a loop or a branch with regions, in either dialect.
bool isRegionControlFlow(Operation *op);

/// Returns the functions that no statelift.execute runs.
SmallVector<func::FuncOp> hostFunctions(ModuleOp module);

/// Creates an op before `op` with the same name and attributes, and moves the
/// regions into it. The caller redirects the uses of `op` and erases it.
Operation *rebuild(Operation *op, ValueRange operands, TypeRange results);

/// Replaces `op` by an op that has these `operands` and `results` after its
/// own, and returns that op.
Operation *extend(Operation *op, ValueRange operands, TypeRange results);

/// Replaces `op` by an op with these `operands` and without the `dead` results,
/// which must be unused.
Operation *replaceWithout(Operation *op, ValueRange operands,
                          const BitVector &dead);

/// Replaces a region op by one without the `dead` results, which must be
/// unused, and without the values yielded for them. A loop also loses the
/// matching operands and arguments.
Operation *eraseResults(Operation *op, const BitVector &dead);

/// Returns the values from outside that `regions` use, in the order of first
/// use.
SmallVector<Value> capturesOf(MutableArrayRef<Region> regions);
/// Returns the values that the regions of `op` capture, then its operands.
SmallVector<Value> inputsAndCapturesOf(Operation *op);
/// Replaces the uses of `captures` within `region` by `inner`.
void replaceCaptures(Region &region, ValueRange captures, ValueRange inner);

/// Moves `region` into a new private function, whose last arguments replace its
/// `captures`.
func::FuncOp moveToFunction(Region &region, ValueRange captures,
                            TypeRange results, StringRef name,
                            SymbolTable &symbols);

/// Makes the condition of a region loop yield only its predicate.
void dropPassthrough(Operation *loop);

/// Replaces `old` by a value of a compatible type, with a cast for each user
/// that needs the exact type.
void replaceCompatible(Value old, Value replacement);

/// Replaces an op with one boolean result by the constant true.
void replaceWithTrue(Operation *op);

/// Replaces an If, Case or While by its region form, whose regions call its
/// functions.
Operation *toRegionForm(Operation *op, CallGraph &calls);

/// Adds a block to `region` that calls `callee` and yields its results. If
/// `arguments` is an empty optional, the block gets arguments of its own and
/// passes those.
void fillWithCall(Region &region, Location loc, func::FuncOp callee,
                  std::optional<ValueRange> arguments);

} // namespace statelift
