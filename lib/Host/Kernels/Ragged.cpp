// The ragged ops whose results' shapes depend on the lengths of the rows.

#include "Base/Limits.h"
#include "Host/Kernels/Families.h"
#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/Selections.h"

#include <numeric>

namespace statelift::host {
namespace {

void requireFewElements(auto count) {
  require(count <= kMaxElements, ErrorKind::Unsupported,
          "its rows are beyond the limit of ", kMaxElements, " elements");
}

/// Reads the row splits of each ragged dimension from the inputs in [begin,
/// end).
std::vector<Shape> readNestedSplits(KernelCall &call, int64_t begin,
                                    int64_t end, int64_t numValues) {
  std::vector<Shape> nested(end - begin);
  for (int64_t input = end - 1; input >= begin; --input) {
    nested[input - begin] = readSplits(call, input, numValues);
    numValues = std::ssize(nested[input - begin]) - 1;
  }
  return nested;
}

/// As `readNestedSplits`, but the inputs are a number of rows, and then a
/// vector of row ids for each ragged dimension.
std::vector<Shape> readNestedRows(KernelCall &call, int64_t begin, int64_t end,
                                  int64_t numValues) {
  std::vector<Shape> nested;
  int64_t count = call.integer(begin);
  for (int64_t input = begin + 1; input < end; ++input) {
    nested.push_back(splitsOfRows(call.integers(input), count));
    count = call[input].size();
  }
  require(count <= numValues, "it has ", count, " row ids for ", numValues,
          " values");
  return nested;
}

/// A tensor of `shape`, with `value` broadcast over it.
Tensor filledWith(const Tensor &value, const Shape &shape) {
  require(value.shape().size() <= shape.size(), "a default value of shape ",
          value.shape(), " does not fit items of shape ", shape);
  Shape padded(shape.size() - value.shape().size(), 1);
  llvm::append_range(padded, value.shape());
  Tensor result = reshaped(value, padded);
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    require(padded[axis] == 1 || padded[axis] == shape[axis],
            "a default value of shape ", value.shape(),
            " does not fit items of shape ", shape);
    if (padded[axis] != shape[axis])
      result = take(result, Shape(shape[axis], 0), axis);
  }
  return result;
}

/// Returns the smallest dense shape that holds every row, except that the sizes
/// given in input 0 take precedence.
Shape paddedShape(KernelCall &call, ArrayRef<Shape> nested,
                  ArrayRef<int64_t> item) {
  Shape shape{std::ssize(nested.front()) - 1};
  llvm::append_range(shape, llvm::map_range(nested, longestRow));
  llvm::append_range(shape, item);
  call.requireRanks({kScalarOrVector});
  // A scalar stands for a shape of unknown rank.
  if (call[0].shape().empty())
    return shape;
  Shape asked = call.integers(0);
  bool fits = asked.size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    if (axis <= nested.size() && asked[axis] >= 0)
      shape[axis] = asked[axis];
    fits = asked[axis] == -1 || asked[axis] == shape[axis];
  }
  require(fits, "the shape ", asked, " does not fit a ragged tensor of shape ",
          shape);
  return shape;
}

/// Copies the part of each row that fits into `dense`.
void copyRows(const Tensor &values, ArrayRef<Shape> nested,
              const Tensor &dense) {
  Shape strides = rowMajorStrides(dense.shape());
  auto copy = [&](auto &self, size_t axis, int64_t begin, int64_t end,
                  int64_t place) -> void {
    int64_t count = std::min(end - begin, dense.shape()[axis]);
    if (axis == nested.size())
      return copyElements(values, begin * strides[axis], dense, place,
                          count * strides[axis]);
    for (int64_t i = 0; i < count; ++i)
      self(self, axis + 1, nested[axis][begin + i], nested[axis][begin + i + 1],
           place + i * strides[axis]);
  };
  copy(copy, 0, 0, std::ssize(nested.front()) - 1, 0);
}

HostKernel toTensor(Setup &setup) {
  std::vector<std::string> kinds = setup.stringsAttr("row_partition_types");
  bool hasRowIds = kinds.size() > 1 && kinds.front() == "FIRST_DIM_SIZE";
  require(!kinds.empty() && kinds.size() + 3 == setup.inputTypes().size() &&
              llvm::count(kinds, hasRowIds ? "VALUE_ROWIDS" : "ROW_SPLITS") ==
                  std::ssize(kinds) - hasRowIds,
          ErrorKind::Unsupported, "its rows are given as ", quotedList(kinds),
          ", but must be all splits, or a size and then all row ids");
  return
      [read = hasRowIds ? readNestedRows : readNestedSplits](KernelCall &call) {
        const Tensor &values = call[1];
        std::vector<Shape> nested =
            read(call, 3, call.numInputs(), numRowsOf(values));
        Shape item = ArrayRef(values.shape()).drop_front();
        Tensor dense(values.dtype(), paddedShape(call, nested, item));
        if (dense.size() == 0)
          return Data{dense};
        repeatElements(filledWith(call[2], item), dense, 0, dense.size());
        copyRows(values, nested, dense);
        return Data{dense};
      };
}

HostKernel gather(Setup &setup) {
  require(setup.inputTypes().size() > 2, "it has no ragged dimension");
  return [dtype = setup.resultDType()](KernelCall &call) {
    const Tensor &values = call[-2];
    std::vector<Shape> nested =
        readNestedSplits(call, 0, call.numInputs() - 2, numRowsOf(values));
    Shape picks = call.integers(-1);
    int64_t numRows = std::ssize(nested.front()) - 1;
    for (int64_t row : picks)
      require(0 <= row && row < numRows, "the index ", row, " is not in [0, ",
              numRows, ")");

    Data results;
    // The inner dimensions of the indices become rows of equal lengths.
    ArrayRef<int64_t> batch = call[-1].shape();
    for (size_t axis = 1; axis < batch.size(); ++axis)
      results.emplace_back(integerVector(
          uniformSplits(numElements(batch.take_front(axis)), batch[axis]),
          dtype));
    for (auto [depth, splits] : llvm::enumerate(nested)) {
      Shape gathered{0};
      for (int64_t row : picks) {
        gathered.push_back(gathered.back() + splits[row + 1] - splits[row]);
        requireFewElements(gathered.back());
      }
      Shape inner(gathered.back());
      for (auto [i, row] : llvm::enumerate(picks))
        std::iota(inner.begin() + gathered[i], inner.begin() + gathered[i + 1],
                  splits[row]);
      // A scalar index takes the outer dimension away.
      if (depth > 0 || !batch.empty())
        results.emplace_back(integerVector(gathered, dtype));
      picks = std::move(inner);
    }
    results.emplace_back(take(values, picks));
    return results;
  };
}

template <typename T>
int64_t lengthOfRange(T start, T limit, T step) {
  require(step != 0, "a range has a step of 0");
  if constexpr (std::is_integral_v<T>) {
    if (step > 0 ? limit <= start : start <= limit)
      return 0;
    // The difference of two 64-bit integers fits only an unsigned one.
    auto distance = [](T a, T b) {
      return static_cast<uint64_t>(std::max(a, b)) - std::min(a, b);
    };
    uint64_t length = (distance(start, limit) - 1) / distance(step, 0) + 1;
    requireFewElements(length);
    return length;
  } else {
    T steps = (limit - start) / step;
    requireFewElements(steps);
    return static_cast<int64_t>(std::ceil(std::max<T>(steps, 0)));
  }
}

template <typename T>
Data rangesOf(KernelCall &call, DType splitsDType) {
  std::optional<int64_t> numRows;
  for (int64_t input : {0, 1, 2}) {
    if (call[input].shape().empty())
      continue;
    numRows = numRows.value_or(call[input].size());
    require(call[input].shape() == Shape{*numRows},
            "its inputs must be scalars, or vectors of one size");
  }
  auto reader = [&](int64_t input) {
    return [values = call[input].as<T>(), stride = call[input].shape().size()](
               int64_t row) { return values[row * stride]; };
  };
  auto start = reader(0), limit = reader(1), step = reader(2);

  Shape splits{0};
  for (int64_t row = 0; row < numRows.value_or(1); ++row) {
    splits.push_back(splits.back() +
                     lengthOfRange(start(row), limit(row), step(row)));
    requireFewElements(splits.back());
  }

  Tensor values(call[0].dtype(), {splits.back()});
  T *next = values.as<T>().data();
  for (int64_t row = 0; row + 1 < std::ssize(splits); ++row) {
    // TensorFlow adds the step repeatedly. Multiplying would round differently.
    T value = start(row), delta = step(row);
    for (int64_t left = splits[row + 1] - splits[row]; left > 0; --left) {
      *next++ = value;
      value += left > 1 ? delta : 0;
    }
  }
  return {integerVector(splits, splitsDType), values};
}

HostKernel range(Setup &setup) {
  return [splitsDType = setup.resultDType()](KernelCall &call) {
    DType dtype = call[0].dtype();
    require(call[1].dtype() == dtype && call[2].dtype() == dtype,
            "its inputs differ in dtype");
    switch (dtype) {
    case DType::Int32:
      return rangesOf<int32_t>(call, splitsDType);
    case DType::Int64:
      return rangesOf<int64_t>(call, splitsDType);
    case DType::Float32:
      return rangesOf<float>(call, splitsDType);
    case DType::Float64:
      return rangesOf<double>(call, splitsDType);
    default:
      fail(ErrorKind::Unsupported, "it does not support ", dtype,
           "; cast to float32 or int32");
    }
  };
}

} // namespace

void addRaggedKernels(KernelTable &ops) {
  ops.add("RaggedTensorToTensor", toTensor);
  ops.add("RaggedGather", gather);
  ops.add("RaggedRange", range);
}

} // namespace statelift::host
