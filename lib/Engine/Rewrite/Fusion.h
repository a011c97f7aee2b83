#pragma once

#include "IR/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "statelift/Tensor.h"

namespace statelift::engine {

/// Decides which values get a buffer. Each of the others is computed, an
/// element at a time, inside the kernels that read it.
///
/// A view (a broadcast, slice, transpose or gather) only changes which element
/// is read, so it is fused into any number of kernels. Arithmetic is fused only
/// where each element is then computed once, or recomputing beats storing.
class Fusion {
public:
  explicit Fusion(func::FuncOp function);

  bool isFused(Value value) const { return fused.contains(value); }
  /// Returns the indices of a partial write whose target may be a variable.
  /// They get buffers, so that its windows can be saved. For any other op, the
  /// range is empty.
  OperandRange storedIndicesOf(Operation *op) const;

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
    /// Whether each element is read more than once.
    bool isRepeated = false;
    bool needsBuffer = false;
  };

  /// A value that is cheaper to compute again than to store: a few operations
  /// on the elements of at most one large value.
  struct Recomputation {
    Value source;
    int operations = 0;
  };

  void findRecomputation(Operation *op);
  void findCost(Operation *op);
  bool areCostlyIndices(OpOperand &use) const;
  void visit(Operation *op);
  bool canFuse(Operation *op, const Demand &demand) const;
  void add(Value value, const Demand &demand);

  /// The keys of the sizes in bytes of the donated arguments that are saved in
  /// part.
  DenseSet<std::pair<int64_t, int64_t>> sizesOfVariables;
  DenseMap<Value, Recomputation> recomputed;
  DenseMap<Value, Demand> demands;
  DenseSet<Value> fused;
  /// The results of elementwise expressions that divide floats, or do anything
  /// else with them that is not cheap.
  DenseSet<Value> costly;
};

/// Whether `op` only changes which element of its first operand is read.
bool isView(Operation *op);

/// Whether `op` is elementwise, and takes about one instruction.
bool isCheap(Operation *op);

/// For each dimension of a reshape's result, returns the dimension of its
/// operand that it is a part of, or -1 if its size is one. Returns an empty
/// optional if the reshape may merge dimensions.
std::optional<Shape> splitDimensions(Operation *reshape);

} // namespace statelift::engine
