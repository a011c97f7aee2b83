// Changes to control flow that several passes make.
#pragma once

#include "Analysis/CallGraph.h"
#include "llvm/ADT/BitVector.h"

namespace statelift {

/// A loop of regions, TensorFlow's or StableHLO's.
bool isRegionLoop(Operation *op);
/// Such a loop or branch.
bool isRegionControlFlow(Operation *op);

/// The functions that no statelift.execute runs.
SmallVector<func::FuncOp> hostFunctions(ModuleOp module);

/// Puts an op like `op`, with its attributes and regions, before it. The caller
/// redirects the uses of `op` and erases it.
Operation *rebuild(Operation *op, ValueRange operands, TypeRange results);

/// Replaces `op` by one with more operands and results after its own.
Operation *extend(Operation *op, ValueRange operands, TypeRange results);

/// Replaces `op` by one with these operands, and without some unused results.
Operation *replaceWithout(Operation *op, ValueRange operands,
                          const BitVector &dead);

/// Replaces a region op by one without some unused results, and without what is
/// yielded for them. A loop loses those operands and arguments too.
Operation *eraseResults(Operation *op, const BitVector &dead);

/// The values from outside that `regions` use, in the order of first use.
SmallVector<Value> capturesOf(MutableArrayRef<Region> regions);
/// All the values that `op` needs from outside.
SmallVector<Value> inputsAndCapturesOf(Operation *op);
/// Has `region` use `inner` in place of its `captures`.
void replaceCaptures(Region &region, ValueRange captures, ValueRange inner);

/// Makes a private function of `region`, which takes its `captures` last.
func::FuncOp moveToFunction(Region &region, ValueRange captures,
                            TypeRange results, StringRef name,
                            SymbolTable &symbols);

/// Has the condition of a region loop yield its predicate alone.
void dropPassthrough(Operation *loop);

/// Replaces a value by one of compatible type, cast for users that mind.
void replaceCompatible(Value old, Value replacement);

/// Replaces an op that gives one boolean by the constant true.
void replaceWithTrue(Operation *op);

/// Replaces an If, Case or While by its region form, whose regions call its
/// functions.
Operation *toRegionForm(Operation *op, CallGraph &calls);

/// Gives `region` a block that calls `callee` with `arguments`, or with the
/// block's own if those are absent, and yields what it returns.
void fillWithCall(Region &region, Location loc, func::FuncOp callee,
                  std::optional<ValueRange> arguments);

} // namespace statelift
