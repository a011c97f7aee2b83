#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Windows.h"

namespace statelift::lowering {
namespace {

/// Returns the gradient of taking the elements at `indices` of the flattened
/// `x`.
Expr gradientOfPicks(const Expr &x, const Expr &indices, const Expr &gradient) {
  Expr zeros = x.emitter().zeros(x.count(), gradient.dtype());
  return reshape(scatterRows(zeros, indices, gradient, add), x.sizes());
}

/// TensorFlow's kernels keep a value until they meet a larger one, and so they
/// ignore NaN.
Expr withoutNan(const Expr &x) { return replaceNan(x, -kInfinity); }

/// Whether MaxPool3DGrad treats `x` as equal to the `maximum`. Each such
/// element of a window receives the window's whole gradient.
Expr isNearMaximum(const Expr &x, const Expr &maximum) {
  return abs(x - maximum) < 1e-5;
}

Exprs preferFirstMaximum(const Exprs &a, const Exprs &b) {
  return preferFirst(a, b, /*largest=*/true);
}

/// Returns the identity of preferFirstMaximum: a value and an index that lose
/// to every other pair.
Exprs worst(const Expr &values, const Expr &indices) {
  return {values.emitter().scalar(-kInfinity, values.dtype()),
          values.emitter().scalar(kInfinity, indices.dtype())};
}

/// Windows that tile the input without overlap or gaps. Each axis that they
/// span is split in two: the tile's number, and the position within it.
class Tiling {
public:
  Tiling(const Sizes &input, Dims window, const Sizes &output,
         const Sizes &high)
      : input(input), high(high) {
    for (auto [width, count] : llvm::zip(window, output)) {
      covered.push_back(count * width);
      shape.push_back(count);
      if (width == 1)
        continue;
      within.push_back(std::ssize(shape));
      shape.push_back(width);
    }
  }

  Expr split(const Expr &x, double filler) const {
    Sizes origin = Sizes::filled(input.size());
    return reshape(slice(pad(x, filler, origin, high), origin, covered), shape);
  }

  Expr merge(const Expr &tiles) const {
    Sizes origin = Sizes::filled(input.size());
    Sizes lack;
    for (auto [size, filled] : llvm::zip(input, covered))
      lack.push_back(maxSize(size - filled, 0));
    return slice(pad(reshape(tiles, covered), 0, origin, lack), origin, input);
  }

  /// Broadcasts each pooled element over its tile.
  Expr spread(const Expr &pooled) const {
    return broadcastInDim(pooled, shape,
                          hlo::otherDimensions(shape.size(), within));
  }

  /// Gives each tile a copy of `values`, which are in row-major order.
  Expr inEach(const Expr &values) const {
    return broadcastInDim(reshape(values, shape.pick(within)), shape, within);
  }

  /// The axes that run within a tile.
  Shape within;

private:
  Sizes input, high, covered, shape;
};

/// The windows of a pooling op. Its functions take and give the channels last.
class Pool {
public:
  Pool(Node &n, const Sizes &inputShape)
      : order(n, std::ssize(inputShape)), emit(n.emit),
        input(order.toLast(inputShape)) {
    // The second versions of the ops take these as their last inputs.
    bool hasAttributes = n.attr("ksize") != nullptr;
    window = order.toLast(hasAttributes ? n.intsAttr("ksize") : n.integers(-2));
    strides =
        order.toLast(hasAttributes ? n.intsAttr("strides") : n.integers(-1));
    requireSupportedAxes(n.name() == "MaxPool" || n.name() == "MaxPoolV2");
    WindowPlacement placement(n, order, input, window, strides);
    low = placement.low;
    high = placement.high;
    output = placement.counts;
    for (size_t d = 0; d < input.size(); ++d) {
      require(low[d] < window[d] && high[d] < window[d],
              "its padding must be narrower than its window of ", window[d]);
      if ((input[d].isFixed() || window[d] > kLongWindow) &&
          window[d] > 2 * input[d] && input[d] > 0)
        trim(d);
    }
  }

  /// Checks that `x` has the shape of the pooled output, and returns it with
  /// the channels last.
  Expr pooled(const Expr &x, StringRef what = "its gradient") const {
    return order.toLast(x, output, what);
  }

  Expr maximum(const Expr &x) const {
    // TensorFlow's kernel for images starts from the least finite number.
    bool isImage = isFloat(x.dtype()) && x.rank() == 4 && window.back() == 1;
    Expr best =
        combine(withoutNan(x), isImage ? -largestFinite(x.dtype()) : -kInfinity,
                larger);
    if (window.back() == 1)
      return best;
    // The kernel that pools across channels starts from the first channel, so a
    // NaN there is the result.
    Expr first = firstOfEach(x);
    return select(isNan(first), first, best);
  }
  Expr average(const Expr &x) const {
    return combine(x, 0, add) / counts(x.dtype());
  }

  Expr averageGradient(const Expr &gradient) const {
    if (gradient.count() == 0)
      return emit.zeros(input, gradient.dtype());
    if (std::optional<Tiling> tiles = tiling())
      return tiles->merge(tiles->spread(gradient / counts(gradient.dtype())));
    Sizes before, after;
    Shape gaps;
    for (size_t d = 0; d < input.size(); ++d) {
      before.push_back(window[d] - 1 - low[d]);
      after.push_back(input[d] + low[d] -
                      hlo::dilated(gradient.sizes()[d], strides[d]));
      gaps.push_back(strides[d] - 1);
    }
    Expr spread =
        pad(gradient / counts(gradient.dtype()), 0, before, after, gaps);
    return reshape(slide(spread, 0, Shape(input.size(), 1), add), input);
  }

  Expr maximumGradient(const Expr &x, const Expr &gradient) const {
    std::optional<Tiling> tiles = tiling();
    if (!tiles)
      return gradientOfPicks(x, chosen(x), gradient);
    Expr numbers = emit.iota(numElements(window), 0);
    Expr places = tiles->inEach(numbers);
    // A NaN that comes first in its window is the maximum, since nothing
    // compares greater than it.
    Expr forNan =
        select(numbers == 0, emit.scalar(kInfinity, x.dtype()), -kInfinity);
    Expr values =
        replaceNan(tiles->split(x, -kInfinity), tiles->inEach(forNan));
    Expr best = reduceTogether({values, places}, worst(x, places),
                               tiles->within, preferFirstMaximum)[1];
    return tiles->merge(
        select(tiles->spread(best) == places, tiles->spread(gradient), 0));
  }

  Expr gradientToAllMaxima(const Expr &x, const Expr &maxima,
                           const Expr &gradient) const {
    if (gradient.count() == 0)
      return like(x, 0);
    if (std::optional<Tiling> tiles = tiling())
      return tiles->merge(
          select(isNearMaximum(tiles->split(x, 0), tiles->spread(maxima)),
                 tiles->spread(gradient), 0));
    // Each iteration handles one position of the window, in all windows at
    // once.
    return emit.repeat(
        numElements(window), {like(x, 0)}, [&](Expr place, const Exprs &sum) {
          Expr indices = pixelsAt(place);
          Expr pixels = gather(x, indices, Dims(allAxes(x)).drop_back());
          return Exprs{
              scatter(sum[0], indices,
                      select(isNearMaximum(pixels, maxima), gradient, 0), add)};
        })[0];
  }

  /// Returns what `argMaximum` does, except that a NaN which comes first in its
  /// window is chosen.
  Expr chosen(const Expr &x) const {
    Expr best = argMaximum(x);
    if (!isFloat(x.dtype()))
      return best;
    Expr first = like(best, 0);
    for (int64_t d = 0; d < x.rank(); ++d)
      first = first * input[d] +
              max(starts(emit.iota(output, d, best.dtype()), d), 0);
    return select(isNan(firstOfEach(x)), first, best);
  }

  /// Returns the index in the flattened input of each window's first maximum.
  Expr argMaximum(const Expr &x) const {
    DType dtype = x.count() < INT32_MAX ? DType::Int32 : DType::Int64;
    Expr indices = reshape(emit.iota(x.count(), 0, dtype), input);
    return reduceEach({pad(withoutNan(x), -kInfinity, low, high),
                       pad(indices, kInfinity, low, high)},
                      worst(x, indices), strides, preferFirstMaximum)[1];
  }

  ChannelOrder order;

private:
  /// A shorter window is cheap even on a short axis, so an open size need not
  /// be compared with it.
  static constexpr int64_t kLongWindow = 32;
  /// A pass along one axis is repaid if each input lies in this many windows.
  static constexpr int64_t kMinOverlap = 4;

  /// A window spans either the spatial axes or, without overlap, the channels.
  /// TensorFlow's kernels for images ignore the strides along the axes that it
  /// does not span.
  void requireSupportedAxes(bool maySpanChannels) {
    require(window.front() == 1 && strides.front() == 1, ErrorKind::Unsupported,
            "it cannot pool across the batch");
    if (window.back() == 1) {
      require(input.size() == 4 || strides.back() == 1, ErrorKind::Unsupported,
              "it cannot stride across channels");
      strides.back() = 1;
      return;
    }
    require(maySpanChannels, ErrorKind::Unsupported,
            "it cannot pool across channels; use MaxPool");
    require(numElements(window) == window.back() && window.back() > 0 &&
                strides.back() == window.back() &&
                input.back() % window.back() == 0,
            ErrorKind::Unsupported,
            "a window across channels must divide them, be as long as its "
            "stride, and span no other axis");
    strides = window;
  }

  /// Returns the positions in the input, along `axis`, at which the windows
  /// with these `numbers` start.
  Expr starts(const Expr &numbers, int64_t axis) const {
    return numbers * strides[axis] - low[axis];
  }

  /// Returns the first element of each window that is not padding.
  Expr firstOfEach(Expr x) const {
    Sizes limits;
    Shape steps;
    for (int64_t d = 0; d < x.rank(); ++d) {
      if (!low[d].is(0))
        x = take(x, max(starts(emit.iota(output[d], 0), d), 0), d);
      steps.push_back(low[d].is(0) ? strides[d] : 1);
      limits.push_back(hlo::dilated(output[d], steps[d]));
    }
    return slice(x, Sizes::filled(x.rank()), limits, steps);
  }

  /// Returns the input indices of the pixel at position `place` of each window,
  /// counted in row-major order. The indices of padding are out of range.
  Expr pixelsAt(Expr place) const {
    Sizes grid = output.dropBack();
    Exprs coordinates(grid.size());
    for (int64_t d = std::ssize(grid) - 1; d >= 0; --d) {
      coordinates[d] = starts(emit.iota(grid, d), d) + place % window[d];
      place = place / window[d];
    }
    return stack(coordinates, -1);
  }

  /// Removes the parts of the window that only ever cover padding. A model may
  /// ask for a huge window, and the work must not grow with it.
  void trim(size_t d) {
    Size room = low[d] + input[d] + high[d] - window[d];
    if (room < 0)
      return;
    Size before = maxSize(low[d] - room, 0);
    Size after = maxSize(high[d] - room, 0);
    low[d] -= before;
    high[d] -= after;
    window[d] -= (before + after).pin();
  }

  /// Returns the windows as a Tiling if they form one. A gradient is then
  /// elementwise.
  std::optional<Tiling> tiling() const {
    if (window != strides || !low.is(Sizes::filled(low.size())) ||
        llvm::is_contained(output, 0) || llvm::is_contained(input, 0))
      return std::nullopt;
    return Tiling(input, window, output, high);
  }

  /// Reduces each window. Wide ones that overlap are reduced along one axis at
  /// a time, so that neighbours share the work.
  Exprs reduceEach(Exprs inputs, const Exprs &initial, Shape steps,
                   Reducer reducer) const {
    Shape rest = window;
    for (size_t d = 0; d < rest.size(); ++d) {
      if (rest[d] < kMinOverlap * steps[d] || output[d].is(1) ||
          numElements(rest) < kMinOverlap * rest[d])
        continue;
      Shape line(rest.size(), 1);
      Shape lineSteps = line;
      std::swap(line[d], rest[d]);
      std::swap(lineSteps[d], steps[d]);
      inputs = reduceWindows(inputs, initial, line, lineSteps, reducer);
    }
    return reduceWindows(inputs, initial, rest, steps, reducer);
  }

  Expr slide(const Expr &x, double neutral, const Shape &steps,
             Update update) const {
    return reduceEach({x}, {emit.scalar(neutral, x.dtype())}, steps,
                      [&](const Exprs &a, const Exprs &b) {
                        return Exprs{update(a[0], b[0])};
                      })[0];
  }

  Expr combine(const Expr &x, double neutral, Update update) const {
    return slide(pad(x, neutral, low, high), neutral, strides, update);
  }

  /// Returns the number of elements in each window that are not padding.
  Expr counts(DType dtype) const {
    Sizes ones = input;
    for (size_t d = 0; d < ones.size(); ++d)
      if (window[d] == 1)
        ones[d] = minSize(ones[d], 1);
    return combine(emit.full(ones, 1.0, dtype), 0, add);
  }

  Emitter &emit;
  Sizes input, output, low, high;
  Shape window, strides;
};

/// Returns the offsets that turn the op's indices into indices of the whole
/// flattened batch.
Expr batchOffsets(Node &n, const Expr &indices) {
  if (n.flag("include_batch_in_index"))
    return like(indices, 0);
  return n.emit.iota(indices.sizes(), 0, indices.dtype()) *
         n[0].sizes().dropFront().product();
}

Expr extractPatches(Node &n) {
  ChannelOrder order(n, n[0].rank());
  Shape sizes = order.toLast(n.intsAttr("ksizes"));
  Shape strides = order.toLast(n.intsAttr("strides"));
  Shape rates = n.attr("rates") ? order.toLast(n.intsAttr("rates"))
                                : Shape(sizes.size(), 1);
  Shape extents;
  for (auto [size, rate] : llvm::zip(sizes, rates))
    extents.push_back(hlo::dilated(size, rate).pin());
  require(llvm::all_equal<int64_t>({1, sizes.front(), strides.front(),
                                    rates.front(), sizes.back(), strides.back(),
                                    rates.back()}),
          ErrorKind::Unsupported,
          "its sizes, strides and rates must be 1 over the batch and channels");
  WindowPlacement placement(n, order, n[0].sizes(), extents, strides);
  Expr x = pad(n[0], 0, placement.low, placement.high);
  // Each spatial axis becomes two: the window's number, and the position within
  // the window.
  Shape windows{0};
  Shape places;
  for (int64_t d = order.rank - 2; d > 0; --d) {
    Sizes grid{placement.counts[d], sizes[d]};
    x = take(
        x, n.emit.iota(grid, 0) * strides[d] + n.emit.iota(grid, 1) * rates[d],
        d);
    windows.insert(windows.begin() + 1, 2 * d - 1);
    places.insert(places.begin(), 2 * d);
  }
  return reshape(
      transpose(x, join({windows, places, x.rank() - 1})),
      joinSizes({x.sizes().pick(windows), numElements(sizes) * x.extent(-1)}));
}

} // namespace

void addPoolingRules(RuleTable &ops) {
  ops.add("MaxPool MaxPoolV2 MaxPool3D", [](Node &n) {
    Pool pool(n, n[0].sizes());
    return pool.order.fromLast(pool.maximum(pool.order.toLast(n[0])));
  });
  ops.addWidened("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", [](Node &n) {
    Pool pool(n, n[0].sizes());
    Expr x = pool.order.toLast(n[0]);
    Expr maxima = pool.pooled(n[1], "its original output");
    Expr gradient = pool.pooled(n[2]);
    return pool.order.fromLast(
        x.rank() == 4 ? pool.maximumGradient(x, gradient)
                      : pool.gradientToAllMaxima(x, maxima, gradient));
  });
  ops.add("MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3DGradGrad", [](Node &n) {
    Pool pool(n, n[0].sizes());
    requireShape("its gradient", n[2].sizes(), n[0].sizes());
    require(n[1].rank() != 5 || n[1].count() > 0,
            "its original output is empty");
    Expr x = pool.order.toLast(n[0]);
    Expr best = pool.argMaximum(x);
    // A window gets a gradient only if its maximum equals the original output
    // that the op is given.
    return pool.order.fromLast(select(
        take(flatten(x), best, 0) == pool.pooled(n[1], "its original output"),
        take(flatten(pool.order.toLast(n[2])), best, 0), 0));
  });
  ops.add("MaxPoolWithArgmax", [](Node &n) {
    require(n[0].count() > 0, "its input is empty");
    Expr chosen = Pool(n, n[0].sizes()).chosen(n[0]);
    Expr indices = convert(chosen, n.resultDType(1));
    return Exprs{take(flatten(n[0]), chosen, 0),
                 indices - batchOffsets(n, indices)};
  });
  ops.addWidened("MaxPoolGradWithArgmax", [](Node &n) {
    Pool pool(n, n[0].sizes());
    Expr indices = pool.pooled(n[2], "its argmax");
    indices = indices + batchOffsets(n, indices);
    checkIndices(indices, n[0].count());
    return gradientOfPicks(n[0], indices, pool.pooled(n[1]));
  });

  ops.addWidened("AvgPool AvgPool3D", [](Node &n) {
    Pool pool(n, n[0].sizes());
    return pool.order.fromLast(pool.average(pool.order.toLast(n[0])));
  });
  ops.addWidened("AvgPoolGrad AvgPool3DGrad", [](Node &n) {
    n.requireRanks({1});
    Pool pool(n, n.sizes(0));
    return pool.order.fromLast(pool.averageGradient(pool.pooled(n[1])));
  });
  ops.add("ExtractImagePatches ExtractVolumePatches", extractPatches);
}

} // namespace statelift::lowering
