// Joining strings: across inputs, along axes, by segment, and into n-grams.

#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/Strings/Common.h"

namespace statelift::host {
namespace {

HostKernel join(Setup &s) {
  return [separator = s.stringAttr("separator").str()](KernelCall &c) -> Data {
    Shape shape;
    for (int64_t i = 0; i < c.numInputs(); ++i) {
      if (shape.empty())
        shape = c[i].shape();
      require(c[i].shape().empty() || c[i].shape() == shape,
              "its inputs have the shapes ", shape, " and ", c[i].shape(),
              ", but must be scalars or have one shape");
    }
    Tensor result(DType::String, shape);
    SmallVector<std::span<const std::string>> inputs;
    for (int64_t i = 0; i < c.numInputs(); ++i)
      inputs.push_back(c.strings(i));
    for (auto [index, joined] : llvm::enumerate(result.strings()))
      joinInto(joined, c.numInputs(), separator, [&](int64_t i) -> StringRef {
        return inputs[i][inputs[i].size() == 1 ? 0 : index];
      });
    return {result};
  };
}

HostKernel reduceJoin(Setup &s) {
  std::string separator = s.stringAttr("separator").str();
  bool keepDims = s.flag("keep_dims");
  return [=](KernelCall &c) -> Data {
    const Shape &shape = c[0].shape();
    int64_t rank = std::ssize(shape);
    Shape strides = rowMajorStrides(shape);
    std::vector<bool> isJoined(rank);
    // The axis that is named first varies fastest.
    Shape kept = shape, joinedSizes, joinedStrides;
    Shape axes = c.integers(1);
    for (int64_t named : llvm::reverse(axes)) {
      int64_t axis = named < 0 ? named + rank : named;
      require(0 <= axis && axis < rank && !isJoined[axis], axes,
              " are not distinct axes of the shape ", shape);
      isJoined[axis] = true;
      kept[axis] = 1;
      joinedSizes.push_back(shape[axis]);
      joinedStrides.push_back(strides[axis]);
    }

    auto strings = c.strings(0);
    Shape parts = offsetsOf(joinedSizes, joinedStrides);
    Shape firsts = offsetsOf(kept, strides);
    for (int64_t axis = rank; axis-- > 0;)
      if (isJoined[axis] && !keepDims)
        kept.erase(kept.begin() + axis);
    Tensor result(DType::String, kept);
    for (auto [joined, first] : llvm::zip(result.strings(), firsts))
      joinInto(
          joined, std::ssize(parts), separator,
          [&](int64_t i) -> StringRef { return strings[first + parts[i]]; });
    return {result};
  };
}

HostKernel segmentJoin(Setup &s) {
  return [separator = s.stringAttr("separator").str()](KernelCall &c) -> Data {
    c.requireRanks({kNoScalar, 0}, 1);
    ArrayRef<int64_t> shape = c[0].shape();
    ArrayRef<int64_t> idShape = c[1].shape();
    require(shape.take_front(idShape.size()) == idShape, "the shape ", shape,
            " does not start with that of the segment ids, ", idShape);
    Shape resultShape = shape.drop_front(idShape.size());
    int64_t width = numElements(resultShape);
    int64_t segments = c.integer(2);
    resultShape.insert(resultShape.begin(), segments);

    Tensor result(DType::String, resultShape);
    auto part = c.strings(0).begin();
    for (int64_t id : c.integers(1)) {
      require(0 <= id && id < segments, "the segment id ", id,
              " is not in [0, ", segments, ")");
      // As in TensorFlow, no separator follows empty strings at the start of a
      // segment.
      for (std::string &joined : result.strings().subspan(id * width, width))
        joined.append(joined.empty() ? "" : separator).append(*part++);
    }
    return {result};
  };
}

class NGrams {
public:
  explicit NGrams(Setup &s)
      : separator(s.stringAttr("separator")), left(s.stringAttr("left_pad")),
        right(s.stringAttr("right_pad")), widths(s.intsAttr("ngram_widths")),
        padWidth(s.intAttr("pad_width")),
        keepShort(s.flag("preserve_short_sequences")),
        splitType(s.resultDType(1)) {
    constexpr int64_t kMaxWidth = 1024;
    auto isValid = [](int64_t width) {
      return 0 < width && width <= kMaxWidth;
    };
    require(llvm::all_of(widths, isValid) && padWidth <= kMaxWidth,
            ErrorKind::Unsupported, "its widths ", widths,
            " must be positive, and like its padding ", "at most ", kMaxWidth);
    require(!widths.empty() || !keepShort || padWidth >= 0,
            "it has no width to take its padding from");
  }

  Data operator()(KernelCall &c) const {
    auto tokens = c.strings(0);
    c.requireRanks({1});
    Shape splits = tokens.empty() && c[1].size() == 0
                       ? Shape()
                       : readFullSplits(c, 1, c[0].size());
    // Empty rows give n-grams of padding, unless all rows are empty.
    auto forEachRow = [&](auto use) {
      for (size_t row = 1; row < splits.size() && !tokens.empty(); ++row)
        use(row,
            tokens.subspan(splits[row - 1], splits[row] - splits[row - 1]));
    };
    Shape gramSplits(splits.size());
    int64_t count = 0;
    forEachRow([&](size_t index, Row row) {
      forEachGram(std::ssize(row), [&](int64_t, int64_t) { ++count; });
      gramSplits[index] = count;
    });

    Tensor grams(DType::String, {count});
    std::string *next = grams.strings().data();
    forEachRow([&](size_t, Row row) {
      forEachGram(std::ssize(row), [&](int64_t first, int64_t width) {
        joinInto(*next++, width, separator, [&](int64_t i) -> StringRef {
          i += first;
          return i < 0 ? left : i < std::ssize(row) ? row[i] : right;
        });
      });
    });
    return {grams, integerTensor(splitType, c[1].shape(), gramSplits)};
  }

private:
  using Row = std::span<const std::string>;

  /// Calls `use` with the first position and the width of each n-gram of a row
  /// of `size` tokens. Positions outside the row stand for padding.
  void forEachGram(int64_t size, auto use) const {
    bool hasAny = false;
    for (int64_t width : widths) {
      int64_t pad = padWidth < 0 ? width - 1 : std::min(padWidth, width - 1);
      hasAny |= width <= size + 2 * pad;
      for (int64_t first = -pad; first + width <= size + pad; ++first)
        use(first, width);
    }
    if (keepShort && !hasAny && size > 0)
      use(-padWidth, size + 2 * padWidth);
  }

  std::string separator, left, right;
  Shape widths;
  int64_t padWidth;
  bool keepShort;
  DType splitType;
};

} // namespace

void addJoinKernels(KernelTable &ops) {
  ops.add("StringJoin", join);
  ops.add("ReduceJoin", reduceJoin);
  ops.add("UnsortedSegmentJoin", segmentJoin);
  ops.add("StringNGrams", [](Setup &s) { return NGrams(s); });
}

} // namespace statelift::host
