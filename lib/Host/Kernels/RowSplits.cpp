#include "Host/Kernels/RowSplits.h"

#include <numeric>

namespace statelift::host {

int64_t numRowsOf(const Tensor &values) {
  require(!values.shape().empty(),
          "the values of a ragged tensor must not be a scalar");
  return values.shape().front();
}

Shape readSplits(KernelCall &call, int64_t input, int64_t numValues) {
  Shape splits = call.integers(input);
  require(call[input].shape().size() == 1 && !splits.empty() &&
              splits.front() == 0 && llvm::is_sorted(splits) &&
              splits.back() <= numValues,
          "the row splits must be a vector that rises from 0 to ", numValues);
  return splits;
}

Shape readFullSplits(KernelCall &call, int64_t input, int64_t numValues) {
  Shape splits = readSplits(call, input, numValues);
  require(splits.back() == numValues, "the row splits end at ", splits.back(),
          ", but there are ", numValues, " values");
  return splits;
}

Shape splitsOfRows(ArrayRef<int64_t> rows, int64_t numRows) {
  require(llvm::is_sorted(rows), "its entries are not in the order of their ",
          "rows; sort them, as tf.sparse.reorder does");
  Shape splits(numElements({{numRows}}) + 1);
  for (int64_t row : rows) {
    require(0 <= row && row < numRows, "the row ", row, " is not in [0, ",
            numRows, ")");
    ++splits[row + 1];
  }
  std::partial_sum(splits.begin(), splits.end(), splits.begin());
  return splits;
}

Shape uniformSplits(int64_t numRows, int64_t length) {
  Shape splits(numRows + 1);
  for (auto [row, start] : llvm::enumerate(splits))
    start = row * length;
  return splits;
}

int64_t longestRow(const Shape &splits) {
  int64_t longest = 0;
  for (auto [start, end] : llvm::zip(splits, llvm::drop_begin(splits)))
    longest = std::max(longest, end - start);
  return longest;
}

Tensor sparseIndices(ArrayRef<Shape> nested, bool withRows) {
  Tensor indices(DType::Int64,
                 {nested.back().back(), std::ssize(nested) + withRows});
  int64_t *next = indices.as<int64_t>().data();
  Shape outer(nested.size());
  ArrayRef<int64_t> shown = ArrayRef(outer).drop_front(!withRows);
  auto write = [&](auto &self, size_t axis, int64_t begin,
                   int64_t end) -> void {
    for (int64_t i = begin; i < end; ++i) {
      if (axis < nested.size()) {
        outer[axis] = i - begin;
        self(self, axis + 1, nested[axis][i], nested[axis][i + 1]);
        continue;
      }
      for (int64_t coordinate : shown)
        *next++ = coordinate;
      *next++ = i - begin;
    }
  };
  write(write, 0, 0, std::ssize(nested.front()) - 1);
  return indices;
}

} // namespace statelift::host
