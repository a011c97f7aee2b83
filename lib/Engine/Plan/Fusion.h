#pragma once

#include "Support/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::engine {

/// Decides which values get a buffer. Each of the others is computed, an
/// element at a time, inside the kernels that read it.
///
/// A view (a broadcast, slice, transpose or gather) only changes which element
/// is read, so it is fused into any number of kernels. Arithmetic is fused only
/// where that has each element computed once.
class Fusion {
public:
  explicit Fusion(func::FuncOp function);

  bool isFused(Value value) const { return fused.contains(value); }

private:
  /// How a value's users read it.
  struct Demand {
    /// The last view on the way from a kernel to the value, or else that
    /// kernel. Reads through one reader are of the same element.
    Operation *reader = nullptr;
    /// The block that the kernel runs in.
    Block *block = nullptr;
    int depth = 0;
    bool hasSeveralReaders = false;
    /// Each element is read more than once.
    bool isRepeated = false;
    bool needsBuffer = false;
  };

  void visit(Operation *op);
  bool canFuse(Operation *op, const Demand &demand) const;
  void add(Value value, const Demand &demand);

  DenseMap<Value, Demand> demands;
  DenseSet<Value> fused;
};

/// The value that holds the elements of `value`, which may be a reshape of it.
Value storageOf(Value value);

/// Whether a reshape only adds and removes dimensions of size one.
bool onlyChangesUnitDimensions(Operation *reshape);

} // namespace statelift::engine
