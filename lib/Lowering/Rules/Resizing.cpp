// Resizing. Images are `[batch, height, width, channels]`.

#include "Lowering/Builder/StrictFloat.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

#include <numbers>

namespace statelift::lowering {
namespace {

/// One axis of a resize: each output is a weighted sum of a few inputs.
struct Taps {
  /// These have the shape `[outputs, taps]`. `weights` is null if each output
  /// has one tap.
  Expr indices, weights;
  /// If outputs differ in their number of taps, this marks the real ones. A
  /// weight of zero would not do for the others, since zero times NaN is NaN.
  Expr isUsed;

  Expr apply(const Expr &x, int64_t axis) const {
    if (!weights)
      return take(x, squeeze(indices, 1), axis);
    return reduceSum(weighted(take(x, indices, axis), axis), axis + 1);
  }

  /// Does what `apply` does for two taps whose weights sum to one, as a step
  /// from the first pixel towards the second. Equal pixels then give exactly
  /// their value. If `isCopy` is true, the result is the first pixel, even an
  /// infinite one.
  Expr interpolate(const Expr &x, int64_t axis, const Expr &isCopy) const {
    Expr first = take(x, at(indices, 0, 1), axis);
    Expr second = take(x, at(indices, 1, 1), axis);
    Expr between =
        first +
        (second - first) * broadcastInDim(convert(at(weights, 1, 1), x.dtype()),
                                          first.sizes(), axis);
    return isCopy ? select(isCopy, first, between) : between;
  }

  /// Returns the gradient of `apply`, for an input with `size` elements along
  /// `axis`.
  Expr transposed(Expr gradient, int64_t axis, Size size) const {
    gradient = moveAxis(gradient, axis, 0);
    Sizes rest = gradient.sizes().dropFront();
    Expr shares = broadcastTo(expandDims(gradient, 1),
                              joinSizes({indices.sizes(), rest}));
    if (weights)
      shares = weighted(shares, 0);
    Expr zeros =
        gradient.emitter().zeros(joinSizes({size, rest}), gradient.dtype());
    return moveAxis(scatterRows(zeros, indices, shares, add), 0, axis);
  }

  /// Multiplies `x` by the weights. It has the outputs along `axis`, and the
  /// taps along the next axis.
  Expr weighted(const Expr &x, int64_t axis) const {
    auto spread = [&](const Expr &perTap) {
      return broadcastInDim(perTap, x.sizes(), {axis, axis + 1});
    };
    Expr terms = x * spread(convert(weights, x.dtype()));
    return isUsed ? select(spread(isUsed), terms, 0) : terms;
  }
};

/// Makes the taps for axis 1 or 2, from the sizes of the input and the output.
using Method = Taps (*)(Node &n, int64_t axis, Size from, Size to);

/// The distance, in input pixels, from one output to the next.
struct Step {
  Step(Node &n, Size from, Size to) {
    Size corners = n.flag("align_corners")
                       ? maxSize(minSize(minSize(from, to) - 1, 1), 0)
                       : 0;
    inputs = from - corners;
    outputs = to - corners;
    length = strictQuotient(n.emit.number(inputs, DType::Float32), outputs);
  }

  /// The length is the quotient of these two, in float32.
  Size inputs, outputs;
  Expr length;
};

/// Returns the position of each output in the input, as a column. With
/// half_pixel_centers, `shift` is subtracted, to measure from pixels' centres
/// and not their edges.
Expr positions(Node &n, Size from, Size to, double shift) {
  Expr scale = Step(n, from, to).length;
  Expr outputs = n.emit.iota({to, 1}, 0, DType::Float32);
  return n.flag("half_pixel_centers")
             ? strictProduct(outputs + 0.5, scale) - shift
             : strictProduct(outputs, scale);
}

Expr toIndices(const Expr &places, Size size) {
  return clamp(convert(places, DType::Int32), 0, size - 1);
}

Taps nearest(Node &n, int64_t, Size from, Size to) {
  Expr place = positions(n, from, to, 0);
  return {
      toIndices(floor(n.flag("align_corners") ? place + 0.5 : place), from)};
}

Taps bilinear(Node &n, int64_t, Size from, Size to) {
  Expr place = positions(n, from, to, 0.5);
  Expr fraction = place - floor(place);
  return {toIndices(concat({floor(place), ceil(place)}, 1), from),
          concat({1 - fraction, fraction}, 1)};
}

/// Returns Keys's cubic kernel, with the slope `a` at a distance of one.
Expr cubic(const Expr &distance, double a) {
  return select(distance <= 1, polynomial(distance, {a + 2, -a - 3, 0, 1}),
                select(distance < 2,
                       polynomial(distance, {a, -5 * a, 8 * a, -4 * a}), 0));
}

/// Drops the taps outside the input, and scales the rest to sum to one.
Taps normalized(const Expr &places, Expr weights, Size size) {
  weights = select((places >= 0) & (places < size), weights, 0);
  Expr total = reduceSum(weights, 1, Keep);
  return {toIndices(places, size),
          select(abs(total) > 1e-35, weights / total, 0)};
}

Taps bicubic(Node &n, int64_t, Size from, Size to) {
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

Taps area(Node &n, int64_t, Size from, Size to) {
  Step step(n, from, to);
  Expr start = positions(n, from, to, 0);
  Expr end =
      strictProduct(n.emit.iota({to, 1}, 0, DType::Float32) + 1, step.length);
  // A span of a whole number of pixels starts at the edge of one.
  Size count = 2 * ceilDiv(step.inputs, step.outputs) -
               floorDiv(step.inputs, step.outputs);
  // Spare taps share the last pixel's weight, since a weight of zero would
  // still pass on a NaN.
  Expr last = ceil(end) - 1;
  Expr places =
      min(floor(start) + n.emit.iota({1, count}, 1, DType::Float32), last);
  Expr sharers = select(places == last, floor(start) + count - last, 1);
  return {toIndices(places, from), (min(places + 1, end) - max(places, start)) /
                                       (step.length * sharers)};
}

/// Returns the value of one of ScaleAndTranslate's kernels at `distance`.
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

/// Returns a bound on `span`, the number of taps of a kernel that is widened
/// by the inverse of `scales` along `axis`, where the input has `size` pixels.
Size mostTaps(const Expr &scales, int64_t axis, double radius, const Expr &span,
              Size size) {
  // tf.image.resize gives the quotients of the new sizes and the old ones.
  if (auto ratio = scales.value().getDefiningOp<hlo::DivideOp>();
      ratio && !fixedValue(span)) {
    auto to = wholeNumbersIn({span.emitter(), ratio->getOperand(0)});
    auto from = wholeNumbersIn({span.emitter(), ratio->getOperand(1)});
    if (to && from && (*to)[axis - 1] > 0) {
      Size outputs = (*to)[axis - 1];
      Size diameter =
          std::llround(2 * radius) * maxSize((*from)[axis - 1], outputs);
      // A whole reach may round up to the next.
      return minSize(2 * (floorDiv(diameter, 2 * outputs) + 1) + 1, size);
    }
  }
  // Where the scale is not known, any input may be a tap.
  std::optional<Tensor> known = span.constant();
  return known ? minSize(static_cast<int64_t>(std::fmin(
                             std::get<double>(known->get(0)), INT32_MAX)),
                         size)
               : size;
}

Taps scaledAndTranslated(Node &n, int64_t axis, Size from, Size to) {
  constexpr double kRadii[] = {1, 3, 5, 1.5, 1, 1, 2, 2};
  size_t kernel = n.choice("kernel_type",
                           {"lanczos1", "lanczos3", "lanczos5", "gaussian",
                            "box", "triangle", "keyscubic", "mitchellcubic"});
  requireShape("its scale", n[2].sizes(), {2});
  requireShape("its translation", n[3].sizes(), {2});
  Expr scale = at(n[2], axis - 1);
  n.emit.check(scale > 0, "the scale {} is not positive", {scale});
  Expr step = 1 / scale;
  Expr width = n.flag("antialias") ? max(step, 1) : like(step, 1);
  Expr reach = kRadii[kernel] * width;
  Expr centre = (n.emit.iota({to, 1}, 0, DType::Float32) + 0.5) * step -
                step * at(n[3], axis - 1);
  Expr isOutside = (centre < 0) | (centre > from);
  Expr span = 2 * ceil(reach) + 1;
  Size count = mostTaps(n[2], axis, kRadii[kernel], span, from);
  Expr offsets = n.emit.iota({1, count}, 1, DType::Float32);
  Expr places =
      select(isOutside, 0, clamp(ceil(centre - reach - 0.5), 0, from - 1)) +
      offsets;
  Expr weights =
      kernelAt(kernel, abs(places + 0.5 - centre) / width, kRadii[kernel]);
  Taps taps = normalized(places, select(isOutside, 0, weights), from);
  taps.isUsed = n.name().ends_with("Grad") ? taps.weights != 0
                                           : (offsets < span) & (places < from);
  return taps;
}

void requireOneAlignment(Node &n) {
  bool alignsCorners = n.flag("align_corners");
  bool alignsCentres = n.flag("half_pixel_centers");
  require(!alignsCorners || !alignsCentres, ErrorKind::Unsupported,
          "align_corners and half_pixel_centers cannot both be set");
}

void requirePixels(const Sizes &images, const Sizes &size) {
  require(images[1] > 0 && images[2] > 0 && size[0] > 0 && size[1] > 0,
          "images of shape ", images, " cannot be resized to ", size,
          ", since each height and width must be positive");
}

/// Returns the height and the width in input 1.
Sizes sizeInput(Node &n) {
  requireShape("its size", n[1].sizes(), {2});
  return n.sizes(1);
}

bool mayBeEqual(const Sizes &a, const Sizes &b) {
  return llvm::equal(a, b, [](Size x, Size y) {
    return !x.isSurelyAtLeast(y + 1) && !y.isSurelyAtLeast(x + 1);
  });
}

/// Checks the images, and returns their new height and width.
Sizes newSize(Node &n) {
  n.requireRanks({4});
  requireOneAlignment(n);
  Sizes size = sizeInput(n);
  requirePixels(n[0].sizes(), size);
  require(n[0].extent(3) > 0, "its images have no channels");
  return size;
}

Expr resize(Node &n, Method method, DType dtype) {
  Sizes size = newSize(n);
  Expr x = convert(n[0], dtype);
  // TensorFlow copies the images if bilinear resizing keeps their size.
  Sizes from{x.extent(1), x.extent(2)};
  if (method == bilinear && size.is(from))
    return x;
  Expr isCopy = method == bilinear && mayBeEqual(size, from)
                    ? reduceMin(n.emit.vector(size, DType::Int64) ==
                                    n.emit.vector(from, DType::Int64),
                                0)
                    : Expr();
  for (int64_t axis : {2, 1}) {
    Taps taps = method(n, axis, x.extent(axis), size[axis - 1]);
    x = method == bilinear ? taps.interpolate(x, axis, isCopy)
                           : taps.apply(x, axis);
  }
  return x;
}

/// TensorFlow resizes quint8 in fixed point, with weights of seven bits.
Expr resizeBytes(Node &n) {
  constexpr int kOne = 128;
  Sizes size = newSize(n);
  Expr x = convert(n[0], DType::Int32) * kOne;
  for (int64_t axis : {2, 1}) {
    Taps taps = bilinear(n, axis, x.extent(axis), size[axis - 1]);
    Expr first = take(x, at(taps.indices, 0, 1), axis);
    Expr second = take(x, at(taps.indices, 1, 1), axis);
    Expr weights = convert(at(taps.weights, 1, 1) * kOne, DType::Int32);
    x = first +
        (second - first) / kOne * broadcastInDim(weights, first.sizes(), axis);
  }
  return (x + kOne / 2) / kOne;
}

Exprs resizeQuantized(Node &n) {
  n.requireRanks({kScalar, kScalar}, 2);
  Expr resized = n[0].dtype() == DType::UInt8
                     ? resizeBytes(n)
                     : resize(n, bilinear, DType::Float32);
  return {convert(resized, n[0].dtype()), n[2], n[3]};
}

/// Input 1 is the original images, or for `nearest` their size.
Expr resizeGradient(Node &n, Method method) {
  n.requireRanks({4, method == nearest ? 1U : 4U});
  Sizes size =
      method == nearest ? sizeInput(n) : Sizes{n[1].extent(1), n[1].extent(2)};
  Expr x = n[0];
  if (method == bilinear || method == bicubic) {
    requireOneAlignment(n);
    requirePixels(x.sizes(), size);
  }
  require(method != nearest || (size[0] > 0 && size[1] > 0), "its size ", size,
          " is not positive");
  for (int64_t axis : {1, 2})
    x = method(n, axis, size[axis - 1], x.extent(axis))
            .transposed(x, axis, size[axis - 1]);
  return convert(x, n.resultDType());
}

void addResize(RuleTable &ops, StringRef name, Method method) {
  ops.add(name, [=](Node &n) { return resize(n, method, n.resultDType()); });
  if (method != area)
    ops.addWidened(text(name, "Grad"),
                   [=](Node &n) { return resizeGradient(n, method); });
}

} // namespace

void addResizingRules(RuleTable &ops) {
  addResize(ops, "ResizeArea", area);
  addResize(ops, "ResizeBicubic", bicubic);
  addResize(ops, "ResizeBilinear", bilinear);
  addResize(ops, "ResizeNearestNeighbor", nearest);
  addResize(ops, "ScaleAndTranslate", scaledAndTranslated);
  ops.add("QuantizedResizeBilinear", resizeQuantized);
}

} // namespace statelift::lowering
