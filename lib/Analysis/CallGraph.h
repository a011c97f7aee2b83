#pragma once

#include "IR/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift {

/// Who calls whom in a module. It stays right as functions are cloned through
/// it, and calls are redirected through it.
class CallGraph {
public:
  explicit CallGraph(ModuleOp module);

  func::FuncOp lookup(FlatSymbolRefAttr name) const;
  /// The functions that a functional op runs.
  SmallVector<func::FuncOp, 2> calleesOf(Operation *op) const;

  /// The functions that there were at the start, each after those it calls.
  ArrayRef<func::FuncOp> calleesFirst() const { return order; }
  /// Where a call closes a cycle that `function` reaches, if any does.
  std::optional<Location> recursionFrom(func::FuncOp function) const;

  /// How many references there are to `function`, or more.
  unsigned numUses(func::FuncOp function) const {
    return uses.lookup(function.getSymNameAttr());
  }
  /// Counts the references in `op`, which is new.
  void addUses(Operation *op);
  /// Counts a reference from a cache that will hand `function` out again, so
  /// that no caller takes itself for the only one and rewrites it in place.
  void retain(func::FuncOp function) { ++uses[function.getSymNameAttr()]; }

  /// A private copy of `function`, placed after it.
  func::FuncOp clone(func::FuncOp function, StringRef suffix,
                     IRMapping &mapping);
  func::FuncOp clone(func::FuncOp function, StringRef suffix);
  /// Moves `function` into a new op of the same name, so that it can change its
  /// signature: what any cache knows of the old op does not apply to the new.
  func::FuncOp renew(func::FuncOp function);
  /// Makes a functional op run other functions.
  void redirect(Operation *op, ArrayRef<func::FuncOp> callees);

private:
  void visit(func::FuncOp root, DenseMap<Operation *, bool> &finished);

  SymbolTable symbols;
  std::vector<func::FuncOp> order;
  DenseMap<Operation *, Location> recursion;
  DenseMap<StringAttr, unsigned> uses;
  StringMap<unsigned> numClones;
  /// Kept so that no later function has the address of one.
  std::vector<OwningOpRef<func::FuncOp>> retired;
};

} // namespace statelift
