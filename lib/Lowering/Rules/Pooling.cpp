#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Windows.h"

namespace statelift::lowering {
namespace {

/// The gradient of picking the elements at `indices` of the flattened `x`.
Expr gradientOfPicks(const Expr &x, const Expr &indices, const Expr &gradient) {
  Expr zeros = x.emitter().zeros(x.size(), gradient.dtype());
  return reshape(scatterRows(zeros, indices, gradient, add), x.shape());
}

Expr withoutNan(const Expr &x) {
  return isFloat(x.dtype()) ? select(isNan(x), -kInfinity, x) : x;
}

Exprs preferFirstMaximum(const Exprs &a, const Exprs &b) {
  return preferFirst(a, b, /*largest=*/true);
}

/// The value and the index that every other pair is preferred to.
Exprs worst(const Expr &values, const Expr &indices) {
  return {values.emitter().scalar(-kInfinity, values.dtype()),
          values.emitter().scalar(kInfinity, indices.dtype())};
}

/// Windows that lie side by side. An axis that they span is split in two.
class Tiling {
public:
  Tiling(Dims input, Dims window, Dims output) : output(output) {
    for (auto [size, width, count] : llvm::zip(input, window, output)) {
      covered.push_back(count * width);
      excess.push_back(count * width - size);
      shape.push_back(count);
      if (width == 1)
        continue;
      within.push_back(std::ssize(shape));
      shape.push_back(width);
    }
  }

  Expr split(const Expr &x, double filler) const {
    return reshape(pad(x, filler, Shape(excess.size()), excess), shape);
  }

  Expr merge(const Expr &tiles) const {
    Shape lack = excess;
    for (int64_t &size : lack)
      size = -size;
    return pad(reshape(tiles, covered), 0, Shape(lack.size()), lack);
  }

  /// Repeats each element all over its tile.
  Expr spread(const Expr &pooled) const {
    require(pooled.shape() == output, "the shape ", pooled.shape(),
            " is not that of the pooled tensor, ", output);
    return broadcastInDim(pooled, shape,
                          hlo::otherDimensions(shape.size(), within));
  }

  /// Numbers the elements of each tile.
  Expr places(Emitter &emit) const {
    Shape tile = hlo::pick(shape, within);
    return broadcastInDim(reshape(emit.iota(numElements(tile), 0), tile), shape,
                          within);
  }

  /// The axes that run within a tile.
  Shape within;

private:
  Shape output, covered, excess, shape;
};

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
    for (size_t d = 0; d < input.size(); ++d)
      if (window[d] > 2 * input[d] && input[d] > 0)
        trim(d);
  }

  Expr maximum(const Expr &x, double least = -kInfinity) const {
    return combine(x, least, larger);
  }
  Expr average(const Expr &x) const {
    return combine(x, 0, add) / counts(x.dtype());
  }

  Expr averageGradient(const Expr &gradient) const {
    if (gradient.size() == 0)
      return emit.zeros(input, gradient.dtype());
    if (std::optional<Tiling> tiles = tiling())
      return tiles->merge(tiles->spread(gradient / counts(gradient.dtype())));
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

  Expr maximumGradient(const Expr &x, const Expr &gradient) const {
    std::optional<Tiling> tiles = tiling();
    if (!tiles)
      return gradientOfPicks(x, argMaximum(x), gradient);
    Expr places = tiles->places(emit);
    Expr chosen =
        reduceTogether({withoutNan(tiles->split(x, -kInfinity)), places},
                       worst(x, places), tiles->within, preferFirstMaximum)[1];
    return tiles->merge(
        select(tiles->spread(chosen) == places, tiles->spread(gradient), 0));
  }

  /// The index into the flattened input of each window's first maximum.
  Expr argMaximum(const Expr &x) const {
    DType dtype = x.size() < INT32_MAX ? DType::Int32 : DType::Int64;
    Expr indices = reshape(emit.iota(x.size(), 0, dtype), input);
    return reduceWindows({pad(withoutNan(x), -kInfinity, low, high),
                          pad(indices, kInfinity, low, high)},
                         worst(x, indices), window, strides,
                         preferFirstMaximum)[1];
  }

  bool spansChannels() const { return window.back() * strides.back() != 1; }

  ChannelOrder order;

private:
  /// Drops the parts of the window that only ever meet padding, since a window
  /// of any size costs nothing to ask for.
  void trim(size_t d) {
    int64_t room = low[d] + input[d] + high[d] - window[d];
    if (room < 0 || low[d] >= window[d] || high[d] >= window[d])
      return;
    int64_t before = std::max<int64_t>(low[d] - room, 0);
    int64_t after = std::max<int64_t>(high[d] - room, 0);
    low[d] -= before;
    high[d] -= after;
    window[d] -= before + after;
  }

  /// The windows as tiles, if they are. That makes a gradient elementwise.
  std::optional<Tiling> tiling() const {
    Shape output;
    for (size_t d = 0; d < input.size(); ++d)
      output.push_back((input[d] + high[d]) / window[d]);
    if (window != strides || low != Shape(low.size()) ||
        llvm::is_contained(output, 0) || llvm::is_contained(input, 0))
      return std::nullopt;
    return Tiling(input, window, output);
  }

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
    Expr x = pool.order.toLast(n[0]);
    // TensorFlow's kernel for images starts from the least finite number.
    bool isImage = isFloat(x.dtype()) && x.rank() == 4 && !pool.spansChannels();
    return pool.order.fromLast(
        pool.maximum(x, isImage ? -largestFinite(x.dtype()) : -kInfinity));
  });
  ops.addWidened("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", [](Node &n) {
    Pool pool(n, n[0].shape());
    return pool.order.fromLast(
        pool.maximumGradient(pool.order.toLast(n[0]), pool.order.toLast(n[2])));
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
    return gradientOfPicks(n[0], n[2] + batchOffsets(n, n[2]), n[1]);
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
