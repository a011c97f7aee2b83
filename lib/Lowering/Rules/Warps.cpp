// Projective transforms of images: rotations, shears, zooms and shifts. The
// coordinates are rounded at each step as TensorFlow's are, since the last bit
// can decide which pixel is read.

#include "Lowering/Builder/StrictFloat.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

enum class Fill : uint8_t { Constant, Nearest, Reflect, Wrap };

/// Returns how often `period` fits into `distance`, as far as an int64 counts.
Expr wholePeriods(const Expr &distance, Size period) {
  return min(floor(strictQuotient(distance, period)), 0x1p63);
}

Expr reflected(const Expr &place, Size size) {
  Expr within = abs(place) - wholePeriods(abs(place), 2 * size) * (2 * size);
  return select(place < 0, select(within > size, 2 * size - within, within - 1),
                select(within >= size, 2 * size - within - 1, within));
}

/// TensorFlow counts periods of `size - 1`, and then steps back by `size`.
Expr wrapped(const Expr &place, Size size) {
  Expr periods = wholePeriods(abs(place), maxSize(size - 1, 1));
  return select(place < 0, place + (periods + 1) * size,
                select(place > size - 1, place - periods * size, place));
}

/// Moves a coordinate into an axis of this size, unless the fill is constant.
Expr filled(Expr place, Size size, Fill fill) {
  if (fill == Fill::Constant)
    return place;
  if (fill != Fill::Nearest)
    place = (fill == Fill::Reflect ? reflected : wrapped)(place, size);
  return clamp(place, 0, size - 1);
}

/// Rounds halves away from zero.
Expr nearest(const Expr &place) {
  Expr below = floor(place);
  Expr isUp = select(place < 0, place - below > 0.5, place - below >= 0.5);
  return select(isUp, below + 1, below);
}

/// Interpolates between the `values` at the whole numbers around `place`.
Expr interpolate(const Expr &place, function_ref<Expr(Expr)> values) {
  Expr below = floor(place);
  Expr above = below + 1;
  return strictProduct(values(below), expandDims(above - place, -1)) +
         strictProduct(values(above), expandDims(place - below, -1));
}

Expr transform(Node &n) {
  Expr images = n.tensor(0, 4);
  Expr matrices = n.tensor(1, 2);
  Sizes size = n.sizes(2, kVector);
  require(matrices.extent(1) == 8 && (matrices.extent(0).is(1) ||
                                      matrices.extent(0) == images.extent(0) ||
                                      matrices.extent(0) == 1),
          "its transforms have shape ", matrices.sizes(),
          ", but must be one row of 8, or one for each image");
  require(size.size() == 2 && size[0] > 0 && size[1] > 0, "its output shape ",
          size, " is not a positive height and width");
  auto fill = static_cast<Fill>(
      n.choice("fill_mode", {"CONSTANT", "NEAREST", "REFLECT", "WRAP"}));
  bool isBilinear = n.choice("interpolation", {"BILINEAR", "NEAREST"}) == 0;
  Expr filler = n.numInputs() > 3
                    ? convert(n.tensor(3, kScalar), images.dtype())
                    : n.emit.scalar(0.0, images.dtype());

  // Each matrix takes a pixel of the output to its place in the input.
  Sizes grid = joinSizes({matrices.extent(0), size});
  auto entry = [&](int64_t index) {
    return index == 8 ? n.emit.full(grid, 1.0, DType::Float32)
                      : broadcastInDim(at(matrices, index, 1), grid, 0);
  };
  auto row = [&](int64_t first) {
    return strictProduct(entry(first), n.emit.iota(grid, 2, DType::Float32)) +
           strictProduct(entry(first + 1),
                         n.emit.iota(grid, 1, DType::Float32)) +
           entry(first + 2);
  };
  Expr depth = row(6);
  Expr y = filled(strictQuotient(row(3), depth), images.extent(1), fill);
  Expr x = filled(strictQuotient(row(0), depth), images.extent(2), fill);

  Sizes output = joinSizes({images.extent(0), size});
  auto pixels = [&](const Expr &down, const Expr &across) {
    Expr isInside = (down >= 0) & (down < images.extent(1)) & (across >= 0) &
                    (across < images.extent(2));
    auto index = [&](const Expr &place) {
      return broadcastTo(convert(place, DType::Int32), output);
    };
    Expr indices =
        stack({n.emit.iota(output, 0), index(down), index(across)}, -1);
    return select(expandDims(isInside, -1), gather(images, indices, {0, 1, 2}),
                  filler);
  };
  // TensorFlow interpolates every dtype in float32.
  auto inRow = [&](const Expr &down) {
    return interpolate(x, [&](const Expr &across) {
      return convert(pixels(down, across), DType::Float32);
    });
  };
  Expr values = isBilinear ? convert(interpolate(y, inRow), images.dtype())
                           : pixels(nearest(y), nearest(x));
  return select(expandDims(depth == 0, -1), filler, values);
}

} // namespace

void addWarpRules(RuleTable &ops) {
  ops.add("ImageProjectiveTransformV2 ImageProjectiveTransformV3", transform);
}

} // namespace statelift::lowering
