// Sampling boxes of images on a grid, and the gradients of that.

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

/// Where each point of each box's grid falls in its image.
struct Samples {
  Samples(const Sizes &images, const Expr &boxes, const Expr &imageOfBox,
          const Sizes &size) {
    require(images.size() == 4 && size.size() == 2 && images[1] > 0 &&
                images[2] > 0 && size[0] > 0 && size[1] > 0,
            "it needs a batch of images, and a height and a width");
    requireShape("its matrix of boxes", boxes.sizes(), {boxes.extent(0), 4});
    requireShape("its vector of box indices", imageOfBox.sizes(),
                 boxes.extent(0));
    checkIndices(imageOfBox, images[0], "box index");
    channels = images[3];
    grid = {boxes.extent(0), size[0], size[1]};
    image = broadcastInDim(imageOfBox, grid, 0);
    auto placesAlong = [&](int64_t axis) {
      Expr first = broadcastInDim(at(boxes, axis - 1, 1), grid, 0);
      Expr last = broadcastInDim(at(boxes, axis + 1, 1), grid, 0);
      Size span = images[axis] - 1;
      if (grid[axis] == 1)
        return 0.5 * (first + last) * span;
      return first * span + boxes.emitter().iota(grid, axis, DType::Float32) *
                                ((last - first) * span / (grid[axis] - 1));
    };
    y = placesAlong(1);
    x = placesAlong(2);
    inside = expandDims(
        (y >= 0) & (y <= images[1] - 1) & (x >= 0) & (x <= images[2] - 1), -1);
  }

  Expr indices(const Expr &row, const Expr &column) const {
    return stack(
        {image, convert(row, DType::Int32), convert(column, DType::Int32)}, -1);
  }
  Expr pixels(const Expr &images, const Expr &row, const Expr &column) const {
    return convert(gather(images, indices(row, column), {0, 1, 2}),
                   DType::Float32);
  }

  void requireGradient(const Expr &gradient) const {
    requireShape("its gradient", gradient.sizes(), joinSizes({grid, channels}));
  }

  Sizes grid;
  Size channels;
  Expr image, y, x, inside;
};

Expr fraction(const Expr &place) {
  return expandDims(place - floor(place), -1);
}

Expr between(const Expr &a, const Expr &b, const Expr &place) {
  return a + (b - a) * fraction(place);
}

bool isBilinear(Node &n) {
  return n.choice("method", {"bilinear", "nearest"}) == 0;
}

Sizes cropSize(const Expr &gradient) {
  return {gradient.extent(1), gradient.extent(2)};
}

Expr crop(Node &n) {
  n.requireRanks({1}, 3);
  Samples s(n[0].sizes(), n[1], n[2], n.sizes(3));
  n.emit.check(isFinite(n[1]), "a box has the coordinate {}", {n[1]});
  auto inRow = [&](const Expr &row) {
    return between(s.pixels(n[0], row, floor(s.x)),
                   s.pixels(n[0], row, ceil(s.x)), s.x);
  };
  Expr value = isBilinear(n)
                   ? between(inRow(floor(s.y)), inRow(ceil(s.y)), s.y)
                   : s.pixels(n[0], floor(s.y + 0.5), floor(s.x + 0.5));
  return select(s.inside, value, n.floatAttr("extrapolation_value"));
}

Expr imageGradient(Node &n) {
  n.requireRanks({1}, 3);
  Samples s(n.sizes(3), n[1], n[2], cropSize(n[0]));
  s.requireGradient(n[0]);
  Expr sum = n.emit.zeros(n.sizes(3), DType::Float32);
  auto addAt = [&](const Expr &row, const Expr &column, const Expr &share) {
    sum = scatter(sum, select(s.inside, s.indices(row, column), 0),
                  select(s.inside, share, 0), add);
  };
  auto addInRow = [&](const Expr &row, const Expr &share) {
    addAt(row, floor(s.x), share * (1 - fraction(s.x)));
    addAt(row, ceil(s.x), share * fraction(s.x));
  };
  if (isBilinear(n)) {
    addInRow(floor(s.y), n[0] * (1 - fraction(s.y)));
    addInRow(ceil(s.y), n[0] * fraction(s.y));
  } else {
    addAt(floor(s.y + 0.5), floor(s.x + 0.5), n[0]);
  }
  return convert(sum, n.resultDType());
}

Expr boxGradient(Node &n) {
  n.choice("method", {"bilinear"});
  Samples s(n[1].sizes(), n[2], n[3], cropSize(n[0]));
  s.requireGradient(n[0]);
  Expr topLeft = s.pixels(n[1], floor(s.y), floor(s.x));
  Expr topRight = s.pixels(n[1], floor(s.y), ceil(s.x));
  Expr bottomLeft = s.pixels(n[1], ceil(s.y), floor(s.x));
  Expr bottomRight = s.pixels(n[1], ceil(s.y), ceil(s.x));
  // A sample point moves with each of the box's two corners, in proportion to
  // its nearness to that corner.
  auto ofCorners = [&](int64_t axis, const Expr &slope) {
    Expr moved = reduceSum(select(s.inside, n[0] * slope, 0), 3) *
                 (n[1].extent(axis) - 1);
    Expr along = s.grid[axis] == 1 ? like(moved, 0.5)
                                   : n.emit.iota(s.grid, axis, DType::Float32) /
                                         (s.grid[axis] - 1);
    return std::pair(reduceSum(moved * (1 - along), {1, 2}),
                     reduceSum(moved * along, {1, 2}));
  };
  auto [top, bottom] =
      ofCorners(1, between(bottomLeft - topLeft, bottomRight - topRight, s.x));
  auto [left, right] =
      ofCorners(2, between(topRight - topLeft, bottomRight - bottomLeft, s.y));
  return stack({top, left, bottom, right}, 1);
}

} // namespace

void addCropRules(RuleTable &ops) {
  ops.add("CropAndResize", crop);
  ops.add("CropAndResizeGradBoxes", boxGradient);
  ops.add("CropAndResizeGradImage", imageGradient);
}

} // namespace statelift::lowering
