// Builds a kernel's expression by walking from an op to its operands. An
// element is named by an index, which has an offset for each dimension. A view
// changes the index on the way, and a value that has a buffer becomes a load.
#pragma once

#include "Engine/Plan/Kernel.h"

#include <map>

namespace statelift::engine {

using Index = std::vector<Offset>;

Offset affine(const Offset &x, Size factor, Size constant);
Index select(const Index &index, ArrayRef<int64_t> positions);
/// Adds `offsets` to the `positions` of `index`.
void addAt(Index &index, ArrayRef<int64_t> positions, ArrayRef<Offset> offsets);
Offset flatten(const Index &index, const Sizes &shape);

/// Builds one kernel for `root`.
class KernelBuilder {
public:
  KernelBuilder(Operation *root, const Fusion &fusion,
                const DenseMap<Value, Cell> &cells)
      : root(root), fusion(fusion), cells(cells) {
    for (Value result : root->getResults())
      kernel.buffers.push_back(cells.at(result));
  }

  /// Adds a loop for each size, and returns their counters.
  Index loops(const Sizes &sizes);
  Index summedLoops(const Sizes &sizes);

  /// Computes the element if `value` is fused, and else loads it.
  NodeId element(Value value, const Index &index);
  NodeId compute(Operation *op, const Index &index);

  /// Shifts `index` by starts that are clamped to keep a window inside `whole`.
  void addStarts(Index &index, ArrayRef<int64_t> dims, ArrayRef<NodeId> starts,
                 const Sizes &window, Value whole);
  void addStarts(Index &index, ValueRange starts, const Sizes &window,
                 Value whole);

  /// Returns the index vector of one element of a gather's result or a
  /// scatter's updates.
  SmallVector<NodeId> indexVector(Value indices, const Index &at,
                                  ArrayRef<int64_t> windowDims);

  void guardBy(NodeId start, Size limit);
  void store(const Index &index, NodeId value, NodeId initial = 0);
  void storeProduct(const Index &index, NodeId a, NodeId b);

  /// Makes `body` the combiner of the stores.
  void combineBy(Block &body);

  /// Adds the kernel to `kernels`, unless it has nothing to store.
  void finish(std::vector<Kernel> &kernels);

  Kernel kernel;

private:
  static bool isScalarConstant(Value value);
  NodeId add(KernelNode node);
  NodeId load(Value value, const Offset &offset, DType dtype);
  /// Maps an index into a view to the index into its operand.
  Index throughView(Operation *view, const Index &index);

  Operation *root;
  const Fusion &fusion;
  const DenseMap<Value, Cell> &cells;
  std::map<std::pair<const void *, std::vector<int64_t>>, NodeId> known;
};

} // namespace statelift::engine
