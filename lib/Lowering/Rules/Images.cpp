// Resizing and colour. Images are `[batch, height, width, channels]`.

#include "Lowering/Rules/Families.h"

#include <numbers>

namespace statelift::lowering {
namespace {

/// One axis of a resize: each output is a weighted sum of a few inputs.
struct Taps {
  /// Both are `[outputs, taps]`. There are no weights for one tap.
  Expr indices, weights;

  Expr apply(const Expr &x, int64_t axis) const {
    if (!weights)
      return take(x, squeeze(indices, 1), axis);
    Expr picked = take(x, indices, axis);
    return reduceSum(picked * spreadOver(picked, axis), axis + 1);
  }

  /// The gradient of `apply`, for an input of `size`.
  Expr transposed(Expr gradient, int64_t axis, int64_t size) const {
    gradient = moveAxis(gradient, axis, 0);
    Shape rest = Dims(gradient.shape()).drop_front();
    Expr shares =
        broadcastTo(expandDims(gradient, 1), join({indices.shape(), rest}));
    if (weights)
      shares = shares * spreadOver(shares, 0);
    Expr zeros = gradient.emitter().zeros(join({size, rest}), gradient.dtype());
    return moveAxis(scatterRows(zeros, indices, shares, add), 0, axis);
  }

  Expr spreadOver(const Expr &x, int64_t axis) const {
    return broadcastInDim(convert(weights, x.dtype()), x.shape(),
                          {axis, axis + 1});
  }
};

/// Makes the taps for axis 1 or 2, from the sizes of the input and the output.
using Method = Taps (*)(Node &n, int64_t axis, int64_t from, int64_t to);

/// Where each output lies in the input, as a column. `shift` moves that from
/// the measure of pixels' edges to that of their centres.
Expr positions(Node &n, int64_t from, int64_t to, double shift) {
  int corners = n.flag("align_corners") && to > 1;
  float scale =
      static_cast<float>(from - corners) / static_cast<float>(to - corners);
  Expr outputs = n.emit.iota({to, 1}, 0, DType::Float32);
  return n.flag("half_pixel_centers") ? (outputs + 0.5) * scale - shift
                                      : outputs * scale;
}

Expr toIndices(const Expr &places, int64_t size) {
  return clamp(convert(places, DType::Int32), 0, size - 1);
}

Taps nearest(Node &n, int64_t, int64_t from, int64_t to) {
  Expr place = positions(n, from, to, 0);
  return {
      toIndices(floor(n.flag("align_corners") ? place + 0.5 : place), from)};
}

Taps bilinear(Node &n, int64_t, int64_t from, int64_t to) {
  Expr place = positions(n, from, to, 0.5);
  Expr fraction = place - floor(place);
  return {toIndices(concat({floor(place), ceil(place)}, 1), from),
          concat({1 - fraction, fraction}, 1)};
}

/// Keys's cubic, with the slope `a` at a distance of one.
Expr cubic(const Expr &distance, double a) {
  return select(distance <= 1, polynomial(distance, {a + 2, -a - 3, 0, 1}),
                select(distance < 2,
                       polynomial(distance, {a, -5 * a, 8 * a, -4 * a}), 0));
}

/// Drops the taps outside the input, and scales the rest to sum to one.
Taps normalized(const Expr &places, Expr weights, int64_t size) {
  weights = select((places >= 0) & (places < size), weights, 0);
  Expr total = reduceSum(weights, 1, Keep);
  return {toIndices(places, size),
          select(abs(total) > 1e-35, weights / total, 0)};
}

Taps bicubic(Node &n, int64_t, int64_t from, int64_t to) {
  // TensorFlow looks its weights up in a table of this many steps.
  constexpr int kSteps = 1024;
  Expr place = positions(n, from, to, 0.5);
  Expr offsets = n.emit.iota({1, 4}, 1, DType::Float32) - 1;
  Expr distance =
      abs(round((place - floor(place)) * kSteps) / kSteps - offsets);
  if (n.flag("half_pixel_centers"))
    return normalized(floor(place) + offsets, cubic(distance, -0.5), from);
  return {toIndices(floor(place) + offsets, from), cubic(distance, -0.75)};
}

Taps area(Node &n, int64_t, int64_t from, int64_t to) {
  int corners = n.flag("align_corners") && to > 1;
  double scale =
      static_cast<double>(from - corners) / static_cast<double>(to - corners);
  Expr start = positions(n, from, to, 0);
  Expr places = floor(start) + n.emit.iota({1, static_cast<int64_t>(scale) + 2},
                                           1, DType::Float32);
  return {toIndices(places, from),
          max(min(places + 1, start + scale) - max(places, start), 0) / scale};
}

/// ScaleAndTranslate's kernel at `distance`.
Expr kernelAt(size_t kernel, const Expr &distance, double radius) {
  using std::numbers::pi;
  enum : uint8_t {
    Lanczos1,
    Lanczos3,
    Lanczos5,
    Gaussian,
    Box,
    Triangle,
    Keys
  };
  if (kernel <= Lanczos5)
    return select(
        distance > radius, 0,
        select(distance <= 1e-3, 1,
               radius * sin(pi * distance) * sin(pi * distance / radius) /
                   square(pi * distance)));
  if (kernel == Gaussian)
    return select(distance < radius, exp(-2 * square(distance)), 0);
  if (kernel == Box)
    return select(distance < 0.5, 1,
                  select(distance == 0.5, like(distance, 0.5), 0));
  if (kernel == Triangle)
    return max(1 - distance, 0);
  if (kernel == Keys)
    return cubic(distance, -0.5);
  return select(distance < 1, polynomial(distance, {7. / 6, -2, 0, 8. / 9}),
                select(distance < 2,
                       polynomial(distance, {-7. / 18, 2, -10. / 3, 16. / 9}),
                       0));
}

Taps scaledAndTranslated(Node &n, int64_t axis, int64_t from, int64_t to) {
  constexpr double kRadii[] = {1, 3, 5, 1.5, 1, 1, 2, 2};
  size_t kernel = n.choice("kernel_type",
                           {"lanczos1", "lanczos3", "lanczos5", "gaussian",
                            "box", "triangle", "keyscubic", "mitchellcubic"});
  Expr step = 1 / at(n[2], axis - 1);
  Expr width = n.flag("antialias") ? max(step, 1) : like(step, 1);
  Expr centre = (n.emit.iota({to, 1}, 0, DType::Float32) + 0.5) * step -
                step * at(n[3], axis - 1);
  // Where the scale is not known, any input may be a tap.
  int64_t count = from;
  if (std::optional<Tensor> known = width.constant())
    count = static_cast<int64_t>(std::fmin(
        2 * kRadii[kernel] * std::get<double>(known->get(0)) + 2, from));
  Expr places =
      clamp(ceil(centre - kRadii[kernel] * width - 0.5), 0, from - count) +
      n.emit.iota({1, count}, 1, DType::Float32);
  Expr weights =
      kernelAt(kernel, abs(places + 0.5 - centre) / width, kRadii[kernel]);
  return normalized(places, select((centre < 0) | (centre > from), 0, weights),
                    from);
}

void requireImages(const Expr &x, Dims size) {
  require(x.rank() == 4 && size.size() == 2 && x.dim(1) > 0 && x.dim(2) > 0 &&
              size[0] > 0 && size[1] > 0,
          "it needs a batch of images, and a height and a width");
}

void addResize(RuleTable &ops, StringRef name, Method method) {
  ops.add(name, [=](Node &n) {
    Shape size = n.integers(1);
    requireImages(n[0], size);
    Expr x = convert(n[0], n.resultDType());
    for (int64_t axis : {2, 1})
      x = method(n, axis, x.dim(axis), size[axis - 1]).apply(x, axis);
    return x;
  });
  if (method == area)
    return;
  ops.addWidened(text(name, "Grad"), [=](Node &n) {
    Shape size =
        n[1].rank() == 1 ? n.integers(1) : Shape{n[1].dim(1), n[1].dim(2)};
    requireImages(n[0], size);
    Expr x = n[0];
    for (int64_t axis : {1, 2})
      x = method(n, axis, size[axis - 1], x.dim(axis))
              .transposed(x, axis, size[axis - 1]);
    return convert(x, n.resultDType());
  });
}

Expr cropAndResize(Node &n) {
  Shape size = n.integers(3);
  requireImages(n[0], size);
  checkIndices(n[2], n[0].dim(0), "box index");
  Shape grid{n[1].dim(0), size[0], size[1]};
  auto placesAlong = [&](int64_t axis) {
    auto corner = [&](int64_t index) {
      return broadcastInDim(at(n[1], index, 1), grid, 0);
    };
    Expr first = corner(axis - 1);
    Expr last = corner(axis + 1);
    int64_t span = n[0].dim(axis) - 1;
    if (grid[axis] == 1)
      return 0.5 * (first + last) * span;
    return first * span + n.emit.iota(grid, axis, DType::Float32) *
                              ((last - first) * span / (grid[axis] - 1));
  };
  Expr y = placesAlong(1);
  Expr x = placesAlong(2);
  auto pixels = [&](const Expr &row, const Expr &column) {
    Expr indices =
        stack({broadcastInDim(n[2], grid, 0), convert(row, DType::Int32),
               convert(column, DType::Int32)},
              -1);
    return convert(gather(n[0], indices, {0, 1, 2}), DType::Float32);
  };
  auto between = [](const Expr &a, const Expr &b, const Expr &place) {
    return a + (b - a) * expandDims(place - floor(place), -1);
  };
  auto inRow = [&](const Expr &row) {
    return between(pixels(row, floor(x)), pixels(row, ceil(x)), x);
  };
  Expr value = n.choice("method", {"bilinear", "nearest"}) == 0
                   ? between(inRow(floor(y)), inRow(ceil(y)), y)
                   : pixels(floor(y + 0.5), floor(x + 0.5));
  Expr inside =
      (y >= 0) & (y <= n[0].dim(1) - 1) & (x >= 0) & (x <= n[0].dim(2) - 1);
  return select(expandDims(inside, -1), value,
                n.floatAttr("extrapolation_value"));
}

/// A colour by its hue, in turns, and the largest and the smallest of its
/// channels.
struct Colour {
  explicit Colour(const Expr &rgb) {
    require(rgb.dim(-1) == 3, "its images must have three channels");
    Expr r = at(rgb, 0, -1);
    Expr g = at(rgb, 1, -1);
    Expr b = at(rgb, 2, -1);
    value = max(max(r, g), b);
    range = value - min(min(r, g), b);
    Expr sixths =
        select(r == value, (g - b) / range,
               select(g == value, (b - r) / range + 2, (r - g) / range + 4));
    hue = select(range > 0, select(sixths < 0, sixths + 6, sixths) / 6, 0);
  }

  Expr saturation() const { return select(value > 0, range / value, 0); }

  Expr hue, value, range;
};

Expr toRgb(const Expr &hue, const Expr &value, const Expr &range) {
  Expr sixths = 6 * hue;
  Expr levels = stack(
      {abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)}, -1);
  return expandDims(value, -1) -
         expandDims(range, -1) * (1 - clamp(levels, 0, 1));
}

} // namespace

void addImageRules(RuleTable &ops) {
  addResize(ops, "ResizeArea", area);
  addResize(ops, "ResizeBicubic", bicubic);
  addResize(ops, "ResizeBilinear", bilinear);
  addResize(ops, "ResizeNearestNeighbor", nearest);
  addResize(ops, "ScaleAndTranslate", scaledAndTranslated);
  ops.add("CropAndResize", cropAndResize);

  ops.addUnary("RGBToHSV", [](Expr rgb) {
    Colour colour(rgb);
    return stack({colour.hue, colour.saturation(), colour.value}, -1);
  });
  ops.addUnary("HSVToRGB", [](Expr hsv) {
    return toRgb(at(hsv, 0, -1), at(hsv, 2, -1),
                 at(hsv, 1, -1) * at(hsv, 2, -1));
  });
  ops.addWidened("AdjustHue", [](Node &n) {
    Colour colour(n[0]);
    Expr hue = colour.hue + n.scalar(1);
    return toRgb(hue - floor(hue), colour.value, colour.range);
  });
  ops.addWidened("AdjustSaturation", [](Node &n) {
    Colour colour(n[0]);
    return toRgb(colour.hue, colour.value,
                 clamp(colour.saturation() * n.scalar(1), 0, 1) * colour.value);
  });
  ops.addWidened("AdjustContrastv2", [](Node &n) {
    Expr mean = reduceMean(n[0], {-3, -2}, Keep);
    return (n[0] - mean) * n.scalar(1) + mean;
  });
}

} // namespace statelift::lowering
