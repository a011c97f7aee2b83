// A kernel is a nest of loops around an expression whose leaves are strided
// loads. Every op that the engine compiles, with all that is fused into it,
// becomes one or a few.
#pragma once

#include "Engine/Plan/Fusion.h"
#include "Support/Tensor.h"

namespace statelift::engine {

using NodeId = unsigned;

/// A constant, plus multiples of the loops' counters and of some nodes.
struct Offset {
  int64_t constant = 0;
  SmallVector<int64_t, 4> perLoop;
  SmallVector<std::pair<NodeId, int64_t>, 1> perNode;

  int64_t strideOf(size_t loop) const {
    return loop < perLoop.size() ? perLoop[loop] : 0;
  }
  void add(const Offset &other, int64_t factor);
  bool operator==(const Offset &other) const;
};

/// Elements of one dtype, in one of the kernel's buffers.
struct Place {
  unsigned buffer = 0;
  Offset offset;
};

struct KernelNode {
  enum class Kind : uint8_t {
    Load,
    Constant,
    /// The value of its place's offset, as an int64.
    Counter,
    /// An elementwise op, or without one a conversion.
    Apply,
    /// Its operand as an int64 within [0, limit].
    Clamp,
    /// Whether its first operand is within [0, limit], and any second is true.
    IsWithin,
  };

  Kind kind;
  DType dtype;
  Place place;
  SmallVector<NodeId, 3> operands;
  Operation *op = nullptr;
  Attribute constant;
  int64_t limit = 0;
  /// A bit for each loop that it varies with.
  uint64_t loops = 0;
};

struct KernelStore {
  Place place;
  NodeId value;
  /// What a reduction starts from.
  NodeId initial = 0;
};

struct Kernel {
  enum class Kind : uint8_t {
    Map,
    /// Combines the values over the summed loops.
    Reduce,
    /// Combines each value with what is in its place, if the guard holds.
    Scatter,
  };

  Kind kind = Kind::Map;
  /// The trips of each loop, outermost first. The summed loops are the last.
  Shape sizes;
  size_t numSummed = 0;
  /// Each comes after its operands.
  std::vector<KernelNode> nodes;
  SmallVector<KernelStore, 1> stores;
  /// Null for a sum of products, whose value multiplies its two operands.
  Region *combiner = nullptr;
  std::optional<NodeId> guard;
  /// What each buffer holds: first the op's results, then what is loaded.
  SmallVector<Value> buffers;

  size_t numParallel() const { return sizes.size() - numSummed; }
  /// The loops that `offset` varies with.
  uint64_t loopsOf(const Offset &offset) const;
  /// Whether the result may take the place of a buffer that is loaded from.
  bool canOverwrite(unsigned buffer) const;
  /// Equal for kernels that compile to the same code.
  std::string key() const;
  /// Drops loops of one trip, merges those that run on, and fills in `loops`.
  void simplify();
};

/// The kernels that compute an op that is not fused. For an op that updates its
/// first operand, the result must already hold that.
std::vector<Kernel> buildKernels(Operation *op, const Fusion &fusion);

} // namespace statelift::engine
