// Greyscale dilation, which is the largest sum of a pixel and its weight in
// each window, and the gradients of that. Erosion is a dilation of negatives.

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Windows.h"

namespace statelift::lowering {
namespace {

/// A tap is one position in the filter. Taps count in row-major order.
class Dilation {
public:
  explicit Dilation(Node &n)
      : emit(n.emit), x(n.tensor(0, 4)), filter(n.tensor(1, 3)) {
    ChannelOrder order(n, 4);
    strides = order.toLast(n.intsAttr("strides"));
    rates = order.toLast(n.intsAttr("rates"));
    require(llvm::all_equal<int64_t>(
                {1, strides[0], strides[3], rates[0], rates[3]}),
            ErrorKind::Unsupported,
            "its strides and rates must be 1 over the batch and channels");
    require(rates[1] > 0 && rates[2] > 0, "its rates must be positive");
    require(filter.extent(2) == x.extent(3), "its filter has ",
            filter.extent(2), " channels, but its input has ", x.extent(3));
    WindowPlacement placement(n, order, x.sizes(),
                              {1, hlo::dilated(filter.dim(0), rates[1]),
                               hlo::dilated(filter.dim(1), rates[2]), 1},
                              strides);
    low = placement.low;
    output = placement.counts;
  }

  Expr maximum() const {
    return overTaps({lowest()}, [&](Expr tap, const Exprs &best) {
      Expr sum = sumsAt(tap);
      return Exprs{select(sum > best[0], sum, best[0])};
    })[0];
  }

  Expr inputGradient(const Expr &gradient) const {
    Expr tap = chosenTaps();
    Exprs place;
    for (int64_t d = 0; d < 4; ++d)
      place.push_back(emit.iota(output, d, DType::Int64));
    // A window in which no tap won gives its gradient to its first pixel.
    for (int64_t d : {1, 2})
      place[d] = max(positions(place[d], tap, d), 0);
    return scatter(like(x, 0), stack(place, -1), checked(gradient), add);
  }

  Expr filterGradient(const Expr &gradient) const {
    Expr place = stack({chosenTaps(), emit.iota(output, 3)}, -1);
    return reshape(scatter(like(weights(), 0), place, checked(gradient), add),
                   filter.sizes());
  }

private:
  /// Up to this many taps are written out, so that they fuse into one pass.
  static constexpr int64_t kMaxUnrolledTaps = 25;

  int64_t numTaps() const { return filter.dim(0) * filter.dim(1); }
  Expr weights() const { return reshape(filter, {numTaps(), x.extent(3)}); }

  Expr checked(const Expr &gradient) const {
    requireShape("its gradient", gradient.sizes(), output);
    return gradient;
  }

  /// TensorFlow's kernels start from the least finite number, and keep a value
  /// until they meet a larger one. So they pass over NaN.
  Expr lowest() const {
    DType dtype = x.dtype();
    return emit.full(
        output, isFloat(dtype) ? -largestFinite(dtype) : -kInfinity, dtype);
  }

  Exprs overTaps(Exprs values,
                 function_ref<Exprs(Expr, const Exprs &)> step) const {
    if (output.product() == 0)
      return values;
    if (numTaps() > kMaxUnrolledTaps)
      return emit.repeat(numTaps(), values, step);
    for (int64_t tap = 0; tap < numTaps(); ++tap)
      values = step(emit.number(tap), values);
    return values;
  }

  /// Returns where `tap` of these `windows` lies along an axis of the input.
  Expr positions(const Expr &windows, const Expr &tap, int64_t axis) const {
    Expr offset = axis == 1 ? tap / filter.dim(1) : tap % filter.dim(1);
    return windows * strides[axis] - low[axis] +
           convert(offset, DType::Int64) * rates[axis];
  }

  /// The input is not padded, since a large rate would make that huge.
  Expr sumsAt(const Expr &tap) const {
    Expr pixels = x;
    Expr isInside = emit.full(output, uint64_t{1}, DType::Bool);
    for (int64_t d : {1, 2}) {
      Expr place = positions(emit.iota(output[d], 0, DType::Int64), tap, d);
      pixels = take(pixels, place, d);
      isInside = isInside & broadcastInDim((place >= 0) & (place < x.extent(d)),
                                           output, d);
    }
    return select(isInside, pixels + take(weights(), tap, 0), lowest());
  }

  /// Returns the first tap of each window that gives its maximum.
  Expr chosenTaps() const {
    return overTaps({lowest(), emit.zeros(output, DType::Int32)},
                    [&](Expr tap, const Exprs &best) {
                      Expr sum = sumsAt(tap);
                      Expr wins = sum > best[0];
                      return Exprs{select(wins, sum, best[0]),
                                   select(wins, tap, best[1])};
                    })[1];
  }

  Emitter &emit;
  Expr x, filter;
  Shape strides, rates;
  Sizes low, output;
};

} // namespace

void addMorphologyRules(RuleTable &ops) {
  ops.add("Dilation2D", [](Node &n) { return Dilation(n).maximum(); });
  ops.add("Dilation2DBackpropInput",
          [](Node &n) { return Dilation(n).inputGradient(n[2]); });
  ops.add("Dilation2DBackpropFilter",
          [](Node &n) { return Dilation(n).filterGradient(n[2]); });
}

} // namespace statelift::lowering
