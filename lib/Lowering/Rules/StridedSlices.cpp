#include "Lowering/Rules/Families.h"

namespace statelift::lowering {
namespace {

/// What a strided slice takes along one axis of its input.
struct Span {
  /// The lowest index taken, whichever way the slice runs.
  Expr start;
  int64_t size;
  int64_t stride;

  int64_t extent() const {
    return size == 0 ? 0 : (size - 1) * std::abs(stride) + 1;
  }
};

/// Python's slice notation, as StridedSlice and its kin encode it.
class StridedSlice {
public:
  /// Inputs 1 to 3 of `n` are the begins, the ends and the strides.
  StridedSlice(Node &n, Dims inputShape) : n(n), inputShape(inputShape) {
    Shape strides = n.integers(3);
    require(n[1].shape() == n[3].shape() && n[2].shape() == n[3].shape() &&
                n[3].rank() == 1 && strides.size() < 64,
            "its begin, end and strides must be vectors of one length");
    auto count = std::ssize(strides);
    for (int64_t i = 0; i < count; ++i) {
      if (has("ellipsis_mask", i)) {
        int64_t later = 0;
        for (int64_t j = i + 1; j < count; ++j)
          later += !has("new_axis_mask", j);
        takeWholeUpTo(std::ssize(inputShape) - later);
      } else if (has("new_axis_mask", i)) {
        resultShape.push_back(1);
      } else {
        require(spans.size() < inputShape.size(),
                "it has more indices than the shape ", inputShape,
                " has dimensions");
        require(strides[i] != 0, "a stride is zero");
        if (has("shrink_axis_mask", i))
          takeIndex(i);
        else
          takeRange(i, strides[i]);
      }
    }
    takeWholeUpTo(std::ssize(inputShape));
    n.ignore({"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask",
              "shrink_axis_mask"});
  }

  Expr read(const Expr &x) const {
    Expr window = readWindow(x);
    Shape strides =
        collect([](const Span &span) { return std::abs(span.stride); });
    Expr taken = slice(window, Shape(x.rank()), window.shape(), strides);
    return reshape(reverse(taken, reversedAxes()), resultShape);
  }

  Expr write(const Expr &x, const Expr &value) const {
    require(value.shape() == resultShape ||
                broadcastShapes(value.shape(), resultShape) == resultShape,
            "a value of shape ", value.shape(),
            " does not fit a slice of shape ", resultShape);
    Expr taken =
        reverse(reshape(broadcastTo(value, resultShape), collect(&Span::size)),
                reversedAxes());
    // The elements that a stride steps over are written back as they were.
    Shape zeros(x.rank());
    Shape gaps =
        collect([](const Span &span) { return std::abs(span.stride) - 1; });
    if (gaps != zeros)
      taken = select(pad(n.emit.full(taken.shape(), 1.0, DType::Bool), 0, zeros,
                         zeros, gaps),
                     pad(taken, 0, zeros, zeros, gaps), readWindow(x));
    return dynamicUpdate(x, taken, starts());
  }

private:
  bool has(StringRef mask, int64_t index) const {
    return (n.intAttr(mask) >> index & 1) != 0;
  }
  int64_t nextSize() const { return inputShape[spans.size()]; }

  Expr component(int64_t input, int64_t index) const {
    return convert(at(n[input], index), DType::Int64);
  }
  Expr wrapped(const Expr &index) const {
    return select(index < 0, index + nextSize(), index);
  }

  void takeWholeUpTo(int64_t rank) {
    while (std::ssize(spans) < rank)
      add({n.emit.scalar(0.0, DType::Int64), nextSize(), 1});
  }

  void takeIndex(int64_t i) {
    Expr index = component(1, i);
    n.emit.check((index >= -nextSize()) & (index < nextSize()),
                 text("the index {} is out of range for axis ", spans.size(),
                      " of the shape ", inputShape),
                 {index});
    spans.push_back({wrapped(index), 1, 1});
  }

  void takeRange(int64_t i, int64_t stride) {
    int64_t size = nextSize();
    stride = std::clamp(stride, -size - 1, size + 1);
    int64_t low = stride > 0 ? 0 : -1;
    auto bound = [&](int64_t input, StringRef mask, bool isLow) {
      return has(mask, i)
                 ? n.emit.scalar(isLow ? low : low + size, DType::Int64)
                 : clamp(wrapped(component(input, i)), low, low + size);
    };
    Expr begin = bound(1, "begin_mask", stride > 0);
    Expr end = bound(2, "end_mask", stride < 0);

    // A window that moves, as in x[i : i + 2], has a size all the same.
    std::optional<int64_t> distance;
    if (!has("begin_mask", i) && !has("end_mask", i) &&
        !(end - begin).constant())
      distance = constantDifference(component(1, i), component(2, i));
    if (distance && -size <= *distance && *distance <= size)
      n.emit.check(end - begin == *distance,
                   text("the slice from {} to {} runs off axis ", spans.size(),
                        " of the shape ", inputShape,
                        ", so its size is not the ", *distance,
                        " it was compiled for"),
                   {component(1, i), component(2, i)});
    else
      distance = knownIntegers(end - begin, "the size of the slice")[0];
    Span span{begin,
              std::max<int64_t>(llvm::divideCeilSigned(*distance, stride), 0),
              stride};
    if (stride < 0)
      span.start = begin - (span.extent() - 1);
    add(span);
  }

  void add(Span span) {
    if (span.size <= 1)
      span.stride = 1;
    if (span.size == 0)
      span.start = like(span.start, 0);
    spans.push_back(span);
    resultShape.push_back(span.size);
  }

  Expr readWindow(const Expr &x) const {
    return dynamicSlice(x, starts(), collect(&Span::extent));
  }

  template <typename Field>
  Shape collect(Field field) const {
    Shape values;
    for (const Span &span : spans)
      values.push_back(std::invoke(field, span));
    return values;
  }

  Exprs starts() const {
    Exprs all;
    for (const Span &span : spans)
      all.push_back(span.start);
    return all;
  }

  Shape reversedAxes() const {
    Shape axes;
    for (int64_t axis = 0; axis < std::ssize(spans); ++axis)
      if (spans[axis].stride < 0)
        axes.push_back(axis);
    return axes;
  }

  Node &n;
  Shape inputShape;
  std::vector<Span> spans;
  Shape resultShape;
};

} // namespace

void addStridedSliceRules(RuleTable &ops) {
  ops.add("StridedSlice",
          [](Node &n) { return StridedSlice(n, n[0].shape()).read(n[0]); });
  ops.add("ResourceStridedSliceAssign TensorStridedSliceUpdate", [](Node &n) {
    return StridedSlice(n, n[0].shape()).write(n[0], n[4]);
  });
  ops.add("StridedSliceGrad", [](Node &n) {
    Expr zeros = n.emit.zeros(n.integers(0), n[4].dtype());
    return StridedSlice(n, zeros.shape()).write(zeros, n[4]);
  });
}

} // namespace statelift::lowering
