#include "Base/Limits.h"
#include "Lowering/Proofs/Differences.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Guesses.h"
#include "Lowering/Rules/Operands.h"

#include <numeric>

namespace statelift::lowering {
namespace {

/// What a strided slice takes along one axis of its input.
struct Span {
  /// The index of the first element taken, and the number of elements. Both are
  /// int64.
  Expr first, count;
  int64_t stride = 1;
  /// The result's axis for this span. A single index has none.
  std::optional<size_t> resultAxis;
  /// The bounds as the op gives them, if neither is known, as in x[i:i+2].
  /// Otherwise they are null.
  Expr begin, end;

  /// The number of elements that the code is compiled for.
  Size size;

  int64_t step() const {
    return Size(1).isSurelyAtLeast(size) ? 1 : std::abs(stride);
  }
  Size extent() const { return size + maxSize(size - 1, 0) * (step() - 1); }
  /// Returns the lowest index among the `size` elements.
  Expr start() const {
    if (size.is(0))
      return like(first, 0);
    return stride < 0 ? first - (extent() - 1) : first;
  }
  /// Returns the number of elements that the stride takes over `distance`, if
  /// no edge cuts it short.
  Size countIn(Size distance) const {
    return maxSize(ceilDiv(stride < 0 ? -distance : distance, std::abs(stride)),
                   0);
  }
};

/// Python's slice notation, as StridedSlice and the related ops encode it.
class StridedSlice {
public:
  /// Inputs 1 to 3 of `n` are the begins, the ends and the strides.
  StridedSlice(Node &n, Sizes shape) : n(n), inputShape(std::move(shape)) {
    Shape strides = n.integers(3);
    require(n[1].shape() == n[3].shape() && n[2].shape() == n[3].shape() &&
                n[3].rank() == 1 && strides.size() <= kMaxIndices,
            "its begin, end and strides must be vectors of one length, which "
            "is at most ",
            kMaxIndices);
    require(std::popcount(static_cast<uint64_t>(n.intAttr("ellipsis_mask"))) <=
                1,
            ErrorKind::Unsupported, "it has more than one ellipsis");
    auto count = std::ssize(strides);
    for (int64_t i = 0; i < count; ++i) {
      if (has("ellipsis_mask", i)) {
        int64_t later = 0;
        for (int64_t j = i + 1; j < count; ++j)
          later += !has("new_axis_mask", j);
        takeWholeUpTo(std::ssize(inputShape) - later);
      } else if (has("new_axis_mask", i)) {
        ++resultRank;
      } else {
        require(spans.size() < inputShape.size(),
                "it has more indices than the shape ", inputShape,
                " has dimensions");
        require(strides[i] != 0, "a stride is zero");
        if (has("shrink_axis_mask", i))
          takeIndex(i, strides[i]);
        else
          takeRange(i, strides[i]);
      }
    }
    takeWholeUpTo(std::ssize(inputShape));
    n.ignore({"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask",
              "shrink_axis_mask"});
  }

  Expr read(const Expr &x) {
    for (auto [axis, span] : llvm::enumerate(spans))
      span.size = sizeAlong(axis);
    Expr window = readWindow(x);
    Expr taken = slice(window, Sizes::filled(x.rank()), window.sizes(),
                       collect(&Span::step).pin());
    return reshape(reverse(taken, reversedAxes()), resultShape());
  }

  /// The gradient's own shape says how large the slice is, so nothing is
  /// guessed.
  Expr gradient(const Expr &dy) {
    require(dy.rank() == resultRank, "a gradient of shape ", dy.sizes(),
            " does not fit a slice of ", resultRank, " dimensions");
    for (auto [axis, span] : llvm::enumerate(spans)) {
      span.size = span.resultAxis ? dy.sizes()[*span.resultAxis] : 1;
      checkFit(span.count == span.size, "gradient", dy, axis);
    }
    require(dy.sizes() == resultShape(), "a gradient of shape ", dy.sizes(),
            " does not fit a slice of shape ", resultShape());
    return update(n.emit.zeros(inputShape, dy.dtype()), dy, {});
  }

  /// Assigns `given` to the slice. This avoids guesses where it can, since
  /// undoing a wrong one needs a copy of the whole variable. It writes a window
  /// of fixed size, and masks the elements that must keep their values.
  Expr assign(const Expr &x, const Expr &given) {
    std::optional<Sizes> aligned = align(given.sizes());
    auto write = [&](Exprs masks) {
      return update(x, broadcastTo(reshape(given, *aligned), resultShape()),
                    std::move(masks));
    };
    if (aligned && takeKnownSizes(*aligned))
      return write({});
    Expr isEmpty = n.emit.scalar(0.0, DType::Bool);
    for (const Span &span : spans) {
      if (isKnown(span.count == 0, true))
        return x;
      if (!span.count.isKnown())
        isEmpty = isEmpty | (span.count == 0);
    }
    // TensorFlow accepts a value of any shape for an empty slice.
    if (!aligned) {
      requireAtRunTime(isEmpty, "a value of shape ", given.sizes(),
                       " does not fit its slice of the shape ", inputShape);
      return x;
    }
    Exprs masks;
    for (auto [axis, span] : llvm::enumerate(spans)) {
      span.size = span.resultAxis ? (*aligned)[*span.resultAxis] : 1;
      if (span.size != 1)
        checkFit(isEmpty | (span.count == span.size), "value", given, axis);
      else if (Expr mask = widen(axis))
        masks.push_back(mask);
      else
        span.size = sizeAlong(axis);
    }
    // If the window is larger than the input, only an empty slice passes the
    // checks above.
    for (auto [span, size] : llvm::zip(spans, inputShape))
      if (span.extent() > size)
        return x;
    if (!isKnown(isEmpty, false))
      masks.push_back(~isEmpty);
    return write(masks);
  }

private:
  /// TensorFlow's masks are 32 bits wide, with one bit for each index.
  static constexpr size_t kMaxIndices = 32;

  static bool isKnown(const Expr &flag, bool value) {
    std::optional<Sizes> known = flag.knownSizes();
    return known && known->front().is(value);
  }

  bool has(StringRef mask, int64_t index) const {
    return (n.intAttr(mask) >> index & 1) != 0;
  }
  Size nextSize() const { return inputShape[spans.size()]; }

  Expr component(int64_t input, int64_t index) const {
    Expr given = convert(at(n[input], index), DType::Int64);
    std::optional<Sizes> known = given.knownSizes();
    return known ? integer(known->front()) : given;
  }
  Expr wrapped(const Expr &index) const {
    std::optional<Sizes> known = index.knownSizes();
    if (!known)
      return select(index < 0, index + nextSize(), index);
    // Any index this low lies before the axis, and a lower one is too large for
    // a formula.
    Size place = maxSize(known->front(), -2 * kMaxElements);
    return integer(place < 0 ? place + nextSize() : place);
  }

  Expr integer(Size value) const { return n.emit.number(value, DType::Int64); }

  void takeWholeUpTo(int64_t rank) {
    while (std::ssize(spans) < rank)
      spans.push_back({integer(0), integer(nextSize()), 1, resultRank++});
  }

  void takeIndex(int64_t i, int64_t stride) {
    require(stride > 0, "a single index cannot have the stride ", stride);
    Expr index = component(1, i);
    requireAtRunTime((index >= -nextSize()) & (index < nextSize()),
                     "the index ", index, " is out of range for axis ",
                     Size(spans.size()), " of the shape ", inputShape);
    spans.push_back({wrapped(index), integer(1)});
  }

  void takeRange(int64_t i, int64_t stride) {
    Size size = nextSize();
    int64_t longest = size.fixed().value_or(kMaxElements - 1) + 1;
    stride = std::clamp(stride, -longest, longest);
    int64_t low = stride > 0 ? 0 : -1;
    auto bound = [&](int64_t input, StringRef mask, bool isLow) {
      return has(mask, i)
                 ? integer(isLow ? Size(low) : low + size)
                 : clamp(wrapped(component(input, i)), low, low + size);
    };
    Expr begin = bound(1, "begin_mask", stride > 0);
    Expr end = bound(2, "end_mask", stride < 0);
    Expr count = max(stride > 0 ? end - begin : begin - end, 0);
    if (int64_t step = std::abs(stride); step > 1)
      count = (count + (step - 1)) / step;
    Span span{begin, size.is(0) ? integer(0) : count, stride, resultRank++};
    if (!begin.isKnown() && !end.isKnown()) {
      span.begin = at(n[1], i);
      span.end = at(n[2], i);
    }
    spans.push_back(span);
  }

  Size sizeAlong(size_t axis) const {
    const Span &span = spans[axis];
    std::string what = text("the size of the slice along axis ", axis);
    if (!span.begin)
      return knownSizes(span.count, what)[0];
    // A window that is longer than its axis is cut short wherever it starts.
    // Only inside a loop, where its true size cannot be made known, is it
    // guessed to take the whole axis.
    Size size = inputShape[axis];
    std::optional<Size> likely = likelyDifference(span.begin, span.end);
    if (likely && !isInLoop() && (*likely < -size || *likely > size))
      likely.reset();
    if (likely)
      likely = span.countIn(std::clamp(*likely, -size, size));
    return guessSize(n, static_cast<int64_t>(axis), span.count, likely, what);
  }

  bool isInLoop() const {
    return n.emit.builder.getBlock()
        ->getParent()
        ->getParentOfType<hlo::WhileOp>();
  }

  void checkFit(const Expr &fits, const char *what, const Expr &value,
                size_t axis) const {
    requireAtRunTime(fits, "a ", what, " of shape ", value.sizes(),
                     " does not fit a slice that takes ", spans[axis].count,
                     " elements of axis ", Size(axis), " of the shape ",
                     inputShape);
  }

  /// Returns `shape` adjusted to the result's rank. Returns an empty optional
  /// if it has a size other than one where the result has no axis of the input.
  std::optional<Sizes> align(const Sizes &shape) const {
    Sizes aligned =
        joinSizes({Sizes::filled(resultRank, 1), shape}).takeBack(resultRank);
    Sizes used = Sizes::filled(resultRank, 1);
    for (const Span &span : spans)
      if (span.resultAxis)
        used[*span.resultAxis] = aligned[*span.resultAxis];
    return used == aligned && aligned.product() == shape.product()
               ? std::optional(aligned)
               : std::nullopt;
  }

  /// Sets the size of each span, if all are known and a value of the `aligned`
  /// shape fits them. This needs no guard that an open size is 0 or 1.
  bool takeKnownSizes(const Sizes &aligned) {
    return llvm::all_of(spans, [&](Span &span) {
      std::optional<Sizes> count = span.count.knownSizes();
      if (!count || count->is(0))
        return false;
      span.size = count->front();
      Size given = span.resultAxis ? aligned[*span.resultAxis] : 1;
      return given.is(1) || given == span.size;
    });
  }

  /// Replaces a span whose start is unknown by a contiguous window of fixed
  /// size that always contains it, and returns the mask of the span's elements
  /// within that window. If the span's bounds are not a constant distance
  /// apart, changes nothing and returns null.
  Expr widen(size_t axis) {
    Span &span = spans[axis];
    Size size = inputShape[axis];
    std::optional<Size> distance =
        span.begin ? constantDifference(span.begin, span.end) : std::nullopt;
    // Bounds that wrap, or that differ in sign, can enclose more elements than
    // their distance.
    if (!distance || *distance == 0 || (*distance > 0) != (span.stride > 0) ||
        *distance < -size || *distance > size ||
        size >= int64_t{1} << (8 * sizeOf(span.begin.dtype()) - 3))
      return {};
    Size width = span.stride > 0 ? *distance : -*distance;
    int64_t step = std::abs(span.stride);
    Expr start = clamp(span.stride > 0 ? span.first : span.first - (width - 1),
                       0, size - width);
    Sizes shape = Sizes::filled(spans.size(), 1);
    shape[axis] = width;
    Expr index =
        n.emit.iota(shape, static_cast<int64_t>(axis), DType::Int64) + start;
    Expr offset = span.stride > 0 ? index - span.first : span.first - index;
    Expr mask = (offset >= 0) & (offset < span.count * step);
    if (step > 1)
      mask = mask & (offset % step == 0);
    span = {.first = start,
            .count = integer(width),
            .resultAxis = span.resultAxis,
            .size = width};
    return mask;
  }

  /// Writes a value of the result's shape, where all the `masks` hold.
  Expr update(const Expr &x, const Expr &value, Exprs masks) const {
    Expr taken = reverse(reshape(value, collect(&Span::size)), reversedAxes());
    // The elements that a stride steps over are written back as they were.
    Shape zeros(x.rank());
    Shape gaps =
        collect([](const Span &span) { return span.step() - 1; }).pin();
    if (gaps != zeros) {
      masks.push_back(pad(n.emit.full(taken.sizes(), 1.0, DType::Bool), 0,
                          zeros, zeros, gaps));
      taken = pad(taken, 0, zeros, zeros, gaps);
    }
    if (!masks.empty())
      taken = select(std::accumulate(masks.begin() + 1, masks.end(), masks[0],
                                     [](Expr a, Expr b) { return a & b; }),
                     taken, readWindow(x));
    return dynamicUpdate(x, taken, starts());
  }

  Sizes resultShape() const {
    Sizes shape = Sizes::filled(resultRank, 1);
    for (const Span &span : spans)
      if (span.resultAxis)
        shape[*span.resultAxis] = span.size;
    return shape;
  }

  Expr readWindow(const Expr &x) const {
    return dynamicSlice(x, starts(), collect(&Span::extent));
  }

  template <typename Field>
  Sizes collect(Field field) const {
    Sizes values;
    for (const Span &span : spans)
      values.push_back(std::invoke(field, span));
    return values;
  }

  Exprs starts() const {
    Exprs all;
    for (const Span &span : spans)
      all.push_back(span.start());
    return all;
  }

  Shape reversedAxes() const {
    Shape axes;
    for (int64_t axis = 0; axis < std::ssize(spans); ++axis)
      if (spans[axis].stride < 0 && !Size(1).isSurelyAtLeast(spans[axis].size))
        axes.push_back(axis);
    return axes;
  }

  Node &n;
  Sizes inputShape;
  std::vector<Span> spans;
  int64_t resultRank = 0;
};

} // namespace

void addStridedSliceRules(RuleTable &ops) {
  ops.add("StridedSlice", Trait::OnlyMovesElements,
          [](Node &n) { return StridedSlice(n, n[0].sizes()).read(n[0]); });
  ops.add("ResourceStridedSliceAssign TensorStridedSliceUpdate",
          Trait::OnlyMovesElements, [](Node &n) {
            return StridedSlice(n, n[0].sizes()).assign(n[0], n[4]);
          });
  ops.add("StridedSliceGrad", [](Node &n) {
    Sizes shape = n.sizes(0, kVector);
    shape.product();
    return StridedSlice(n, shape).gradient(n[4]);
  });
}

} // namespace statelift::lowering
