// Resizing. Images are `[batch, height, width, channels]`.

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

} // namespace

void addResizingRules(RuleTable &ops) {
  addResize(ops, "ResizeArea", area);
  addResize(ops, "ResizeBicubic", bicubic);
  addResize(ops, "ResizeBilinear", bilinear);
  addResize(ops, "ResizeNearestNeighbor", nearest);
  addResize(ops, "ScaleAndTranslate", scaledAndTranslated);
}

} // namespace statelift::lowering
