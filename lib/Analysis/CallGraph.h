#pragma once

#include "IR/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift {

/// The calls between the functions of a module. It stays valid as long as
/// functions are cloned, and calls are redirected, through its own methods.
class CallGraph {
public:
  explicit CallGraph(ModuleOp module);

  func::FuncOp lookup(FlatSymbolRefAttr name) const;
  /// Returns the functions that a functional op runs.
  SmallVector<func::FuncOp, 2> calleesOf(Operation *op) const;

  /// Returns the functions that existed at construction, each after those that
  /// it calls.
  ArrayRef<func::FuncOp> calleesFirst() const { return order; }
  /// If `function` reaches a cycle of calls, returns the place of a call that
  /// closes it.
  std::optional<Location> recursionFrom(func::FuncOp function) const;

  /// Returns an upper bound on the number of references to `function`.
  unsigned numUses(func::FuncOp function) const {
    return uses.lookup(function.getSymNameAttr());
  }
  /// Counts the references to functions within `op`, which has just been
  /// created.
  void addUses(Operation *op);
  /// Counts a reference from a cache that may return `function` again, so that
  /// no caller takes itself for the only user and rewrites it in place.
  void retain(func::FuncOp function) { ++uses[function.getSymNameAttr()]; }

  /// Returns a private copy of `function`, which is inserted after it.
  func::FuncOp clone(func::FuncOp function, StringRef suffix,
                     IRMapping &mapping);
  func::FuncOp clone(func::FuncOp function, StringRef suffix);
  /// Moves the body of `function` into a new op of the same name, and returns
  /// that. Caches are keyed by the op, so the new one can change its signature
  /// without making their entries wrong.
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
  /// The ops that `renew` has replaced. They stay allocated so that no new
  /// function gets the address of one, and with it stale cache entries.
  std::vector<OwningOpRef<func::FuncOp>> retired;
};

} // namespace statelift
