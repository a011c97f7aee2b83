// Joining strings: across inputs, along axes, by segment, and into n-grams.

#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/Strings/Common.h"
#include "llvm/ADT/StringExtras.h"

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
    for (int64_t i = 0; i < c.numInputs(); ++i) {
      auto parts = c.strings(i);
      for (auto [index, joined] : llvm::enumerate(result.strings()))
        joined.append(i ? separator : "").append(parts[index % parts.size()]);
    }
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
    std::vector<std::string> joined;
    for (int64_t first : offsetsOf(kept, strides)) {
      auto part = [&](int64_t i) { return StringRef(strings[first + i]); };
      joined.push_back(llvm::join(llvm::map_range(parts, part), separator));
    }
    for (int64_t axis = rank; axis-- > 0;)
      if (isJoined[axis] && !keepDims)
        kept.erase(kept.begin() + axis);
    return {stringTensor(kept, std::move(joined))};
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
    std::vector<std::string> grams;
    Shape gramSplits(splits.size());
    // Empty rows give n-grams of padding, unless all rows are empty.
    for (size_t row = 1; row < splits.size() && !tokens.empty(); ++row) {
      addRow(tokens.subspan(splits[row - 1], splits[row] - splits[row - 1]),
             grams);
      gramSplits[row] = std::ssize(grams);
    }
    int64_t count = std::ssize(grams);
    return {stringTensor({count}, std::move(grams)),
            integerTensor(splitType, c[1].shape(), gramSplits)};
  }

private:
  using Row = std::span<const std::string>;

  void addRow(Row row, std::vector<std::string> &grams) const {
    size_t before = grams.size();
    int64_t size = std::ssize(row);
    for (int64_t width : widths) {
      int64_t pad = padWidth < 0 ? width - 1 : std::min(padWidth, width - 1);
      for (int64_t first = -pad; first + width <= size + pad; ++first)
        grams.push_back(gram(row, first, first + width));
    }
    if (keepShort && grams.size() == before && !row.empty())
      grams.push_back(gram(row, -padWidth, size + padWidth));
  }

  /// Positions outside the row stand for padding.
  std::string gram(Row row, int64_t begin, int64_t end) const {
    auto token = [&](int64_t i) -> StringRef {
      return i < 0 ? left : i < std::ssize(row) ? row[i] : right;
    };
    return llvm::join(llvm::map_range(llvm::seq(begin, end), token), separator);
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
