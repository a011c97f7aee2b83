// A kernel is a nest of loops around an expression whose leaves are strided
// loads. Every op that the engine compiles, with all that is fused into it,
// becomes one or a few. A kernel refers to nothing in the IR.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "Engine/Rewrite/Fusion.h"
#include "Engine/Rewrite/OpenSizes.h"

namespace statelift::engine {

using NodeId = unsigned;
/// Names a value in memory. Several cells may be assigned to one buffer.
using Cell = unsigned;

/// A constant, plus multiples of the loops' counters and of some nodes.
struct Offset {
  Size constant;
  Sizes perLoop;
  SmallVector<std::pair<NodeId, Size>, 1> perNode;

  void add(const Offset &other, Size factor);
  /// Compares formulas, and so records no guard.
  bool operator==(const Offset &other) const;
};

/// Elements of one dtype, in one of the kernel's buffers.
struct Place {
  unsigned buffer = 0;
  Offset offset;

  bool operator==(const Place &) const = default;
};

struct KernelNode {
  enum class Kind : uint8_t {
    Load,
    /// The element whose bits in memory are `number`.
    Constant,
    /// The value of its place's offset, as an int64.
    Counter,
    /// An elementwise function.
    Apply,
    /// Its operand as an int64 within [0, number].
    Clamp,
    /// Whether its first operand is within [0, number], and any second is true.
    IsWithin,
    /// In a combiner: the two values that are combined for store `number`.
    Partial,
    Term,
  };

  Kind kind;
  DType dtype;
  Place place;
  SmallVector<NodeId, 3> operands;
  hlo::Function function = {};
  hlo::Direction direction = {};
  Size number;
  /// A bit for each loop that it varies with.
  uint64_t loops = 0;

  bool operator==(const KernelNode &other) const;
  bool variesWith(std::optional<size_t> loop) const {
    return loop && (loops >> *loop & 1) != 0;
  }
};

struct KernelStore {
  Place place;
  NodeId value;
  /// What a reduction starts from. It must be the combiner's identity.
  NodeId initial = 0;
  /// The node of the combiner that gives its next value.
  NodeId combined = 0;
};

struct Kernel {
  enum class Kind : uint8_t {
    Map,
    /// Combines the values over the summed loops.
    Reduce,
    /// A sum whose value is a product, which is rounded only once it is added.
    Product,
    /// Combines each value with what is in its place, if the guard holds.
    Scatter,
  };

  Kind kind = Kind::Map;
  /// The iterations of each loop, outermost first. The summed loops are the
  /// last.
  Sizes sizes;
  size_t numSummed = 0;
  /// Each node comes after its operands.
  std::vector<KernelNode> nodes;
  SmallVector<KernelStore, 1> stores;
  std::vector<KernelNode> combiner;
  std::optional<NodeId> guard;
  /// What each buffer holds: first one for each store, then what is loaded.
  SmallVector<Cell> buffers;

  size_t numParallel() const { return sizes.size() - numSummed; }
  bool isSum() const { return kind == Kind::Reduce || kind == Kind::Product; }
  /// Returns a bit for each loop along which `offset` depends on data.
  uint64_t irregularLoops(const Offset &offset) const;
  /// Whether a result may take the place of a buffer that is loaded from.
  bool canOverwrite(unsigned buffer) const;
  SmallVector<Offset *> offsets();
  /// Removes a store, and its buffer.
  void dropStore(unsigned store);
  /// Drops loops of one iteration, and merges those that are contiguous in
  /// memory.
  void simplify();
  /// Fills in the `loops` of each node.
  void findVariation();
};

/// Returns the kernels that compute an op that is not fused. For an op that
/// updates its first operand, the result must already hold a copy of that
/// operand.
std::vector<Kernel> buildKernels(Operation *op, const Fusion &fusion,
                                 const DenseMap<Value, Cell> &cells);

} // namespace statelift::engine
