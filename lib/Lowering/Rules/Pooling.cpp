#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Windows.h"

namespace statelift::lowering {
namespace {

/// The windows of a pooling op. Its functions take and give the channels last.
class Pool {
public:
  Pool(Node &n, Dims inputShape)
      : order(n, std::ssize(inputShape)), emit(n.emit),
        input(order.toLast(inputShape.vec())) {
    // The second versions of the ops take these as their last inputs.
    bool hasAttributes = n.attr("ksize") != nullptr;
    window = order.toLast(hasAttributes ? n.intsAttr("ksize") : n.integers(-2));
    strides =
        order.toLast(hasAttributes ? n.intsAttr("strides") : n.integers(-1));
    std::tie(low, high) = windowPadding(n, order, input, window, strides);
  }

  Expr maximum(const Expr &x) const { return combine(x, -kInfinity, larger); }
  Expr average(const Expr &x) const {
    return combine(x, 0, add) / counts(x.dtype());
  }

  Expr averageGradient(const Expr &gradient) const {
    if (gradient.size() == 0)
      return emit.zeros(input, gradient.dtype());
    Shape before, after, gaps;
    for (size_t d = 0; d < input.size(); ++d) {
      before.push_back(window[d] - 1 - low[d]);
      after.push_back(input[d] + low[d] -
                      hlo::dilated(gradient.shape()[d], strides[d]));
      gaps.push_back(strides[d] - 1);
    }
    Expr spread =
        pad(gradient / counts(gradient.dtype()), 0, before, after, gaps);
    return slide(spread, 0, Shape(input.size(), 1), add);
  }

  /// The index into the flattened input of each window's first maximum.
  Expr argMaximum(const Expr &x) const {
    DType dtype = x.size() < INT32_MAX ? DType::Int32 : DType::Int64;
    Expr indices = reshape(emit.iota(x.size(), 0, dtype), input);
    Expr values = isFloat(x.dtype()) ? select(isNan(x), -kInfinity, x) : x;
    return reduceWindows(
        {pad(values, -kInfinity, low, high),
         pad(indices, kInfinity, low, high)},
        {emit.scalar(-kInfinity, x.dtype()), emit.scalar(kInfinity, dtype)},
        window, strides, [](const Exprs &a, const Exprs &b) {
          return preferFirst(a, b, /*largest=*/true);
        })[1];
  }

  bool spansChannels() const { return window.back() * strides.back() != 1; }

  ChannelOrder order;

private:
  Expr slide(const Expr &x, double neutral, Dims steps, Update update) const {
    return reduceWindows({x}, {emit.scalar(neutral, x.dtype())}, window, steps,
                         [&](const Exprs &a, const Exprs &b) {
                           return Exprs{update(a[0], b[0])};
                         })[0];
  }

  Expr combine(const Expr &x, double neutral, Update update) const {
    return slide(pad(x, neutral, low, high), neutral, strides, update);
  }

  /// How many elements of each window are not padding.
  Expr counts(DType dtype) const {
    Shape ones = input;
    for (size_t d = 0; d < ones.size(); ++d)
      if (window[d] == 1)
        ones[d] = std::min<int64_t>(ones[d], 1);
    return combine(emit.full(ones, 1.0, dtype), 0, add);
  }

  Emitter &emit;
  Shape input, window, strides, low, high;
};

double largestFinite(const Expr &x) {
  auto type = cast<FloatType>(toType(x.value().getContext(), x.dtype()));
  return APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
}

Expr scatterInto(const Expr &like, const Expr &indices, const Expr &gradient) {
  Expr zeros = like.emitter().zeros(like.size(), gradient.dtype());
  return reshape(scatterRows(zeros, indices, gradient, add), like.shape());
}

/// What is to be added to the op's indices to have them count over the batch.
Expr batchOffsets(Node &n, const Expr &indices) {
  if (n.flag("include_batch_in_index"))
    return like(indices, 0);
  return n.emit.iota(indices.shape(), 0, indices.dtype()) *
         numElements(Dims(n[0].shape()).drop_front());
}

Expr extractPatches(Node &n) {
  ChannelOrder order(n, n[0].rank());
  Shape sizes = order.toLast(n.intsAttr("ksizes"));
  Shape strides = order.toLast(n.intsAttr("strides"));
  Shape rates = n.attr("rates") ? order.toLast(n.intsAttr("rates"))
                                : Shape(sizes.size(), 1);
  Shape extents;
  for (auto [size, rate] : llvm::zip(sizes, rates))
    extents.push_back(hlo::dilated(size, rate));
  auto [low, high] = windowPadding(n, order, n[0].shape(), extents, strides);
  Expr x = pad(n[0], 0, low, high);
  // Each spatial axis becomes two, of windows and of places in a window.
  Shape windows{0};
  Shape places;
  for (int64_t d = order.rank - 2; d > 0; --d) {
    Shape grid{std::max<int64_t>(x.dim(d) - extents[d] + strides[d], 0) /
                   strides[d],
               sizes[d]};
    x = take(
        x, n.emit.iota(grid, 0) * strides[d] + n.emit.iota(grid, 1) * rates[d],
        d);
    windows.insert(windows.begin() + 1, 2 * d - 1);
    places.insert(places.begin(), 2 * d);
  }
  return reshape(
      transpose(x, join({windows, places, x.rank() - 1})),
      join({hlo::pick(x.shape(), windows), numElements(sizes) * x.dim(-1)}));
}

} // namespace

void addPoolingRules(RuleTable &ops) {
  ops.add("MaxPool MaxPoolV2 MaxPool3D", [](Node &n) {
    Pool pool(n, n[0].shape());
    Expr result = pool.maximum(pool.order.toLast(n[0]));
    // TensorFlow's kernel for images starts from the least finite number.
    if (isFloat(result.dtype()) && result.rank() == 4 && !pool.spansChannels())
      result = max(result, -largestFinite(result));
    return pool.order.fromLast(result);
  });
  ops.addWidened("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", [](Node &n) {
    Pool pool(n, n[0].shape());
    Expr x = pool.order.toLast(n[0]);
    return pool.order.fromLast(
        scatterInto(x, pool.argMaximum(x), pool.order.toLast(n[2])));
  });
  ops.add("MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3DGradGrad", [](Node &n) {
    Pool pool(n, n[0].shape());
    Expr x = pool.order.toLast(n[0]);
    Expr chosen = pool.argMaximum(x);
    // A window has no gradient unless it holds the maximum that it is given.
    return pool.order.fromLast(
        select(take(flatten(x), chosen, 0) == pool.order.toLast(n[1]),
               take(flatten(pool.order.toLast(n[2])), chosen, 0), 0));
  });
  ops.add("MaxPoolWithArgmax", [](Node &n) {
    Pool pool(n, n[0].shape());
    require(!pool.spansChannels(),
            "it cannot pool across channels; use MaxPool");
    Expr indices = convert(pool.argMaximum(n[0]), n.resultDType(1));
    return Exprs{pool.maximum(n[0]), indices - batchOffsets(n, indices)};
  });
  ops.addWidened("MaxPoolGradWithArgmax", [](Node &n) {
    return scatterInto(n[0], n[2] + batchOffsets(n, n[2]), n[1]);
  });

  ops.addWidened("AvgPool AvgPool3D", [](Node &n) {
    Pool pool(n, n[0].shape());
    return pool.order.fromLast(pool.average(pool.order.toLast(n[0])));
  });
  ops.addWidened("AvgPoolGrad AvgPool3DGrad", [](Node &n) {
    Pool pool(n, n.integers(0));
    return pool.order.fromLast(pool.averageGradient(pool.order.toLast(n[1])));
  });
  ops.add("ExtractImagePatches ExtractVolumePatches", extractPatches);
}

} // namespace statelift::lowering
