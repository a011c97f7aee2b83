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
/// where that has each element computed once, or is cheaper than storing it.
class Fusion {
public:
  explicit Fusion(func::FuncOp function);

  bool isFused(Value value) const { return fused.contains(value); }
  /// The indices of a partial write that may be to a variable. They get
  /// buffers, so that its windows can be saved. Any other op has none.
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
    /// Each element is read more than once.
    bool isRepeated = false;
    bool needsBuffer = false;
  };

  /// A few operations on the elements of at most one large value.
  struct Recipe {
    Value source;
    int operations = 0;
  };

  void findRecipe(Operation *op);
  void visit(Operation *op);
  bool canFuse(Operation *op, const Demand &demand) const;
  void add(Value value, const Demand &demand);

  /// The sizes in bytes of the donated arguments that are saved in part.
  DenseSet<int64_t> sizesOfVariables;
  DenseMap<Value, Recipe> recipes;
  DenseMap<Value, Demand> demands;
  DenseSet<Value> fused;
};

/// The value that holds the elements of `value`, which may be a reshape of it.
Value storageOf(Value value);

/// Whether a kernel can write the constant, which then takes no lasting memory.
bool isRealSplat(Value constant);

/// If a reshape merges no dimensions: for each dimension of its result, the
/// one of its operand that it is a part of. Those of size one have -1.
std::optional<Shape> splitDimensions(Operation *reshape);

} // namespace statelift::engine
