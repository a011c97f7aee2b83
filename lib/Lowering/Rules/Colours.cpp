#include "Lowering/Rules/Families.h"

namespace statelift::lowering {
namespace {

void requireThreeChannels(const Expr &images) {
  require(images.extent(-1) == 3, "its images must have three channels");
}

/// A colour as its hue, from 0 to 1, its value, which is the largest channel,
/// and its range, which is the largest channel less the smallest.
struct Colour {
  explicit Colour(const Expr &rgb) {
    requireThreeChannels(rgb);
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

/// Returns the scalar by which the op adjusts its images.
Expr amountOf(Node &n) {
  n.requireRanks({{3, SIZE_MAX}, 0});
  return n[1];
}

} // namespace

void addColourRules(RuleTable &ops) {
  ops.addUnary("RGBToHSV", [](Expr rgb) {
    Colour colour(rgb);
    return stack({colour.hue, colour.saturation(), colour.value}, -1);
  });
  ops.addUnary("HSVToRGB", [](Expr hsv) {
    requireThreeChannels(hsv);
    return toRgb(at(hsv, 0, -1), at(hsv, 2, -1),
                 at(hsv, 1, -1) * at(hsv, 2, -1));
  });
  ops.addWidened("AdjustHue", [](Node &n) {
    Colour colour(n[0]);
    Expr hue = colour.hue + amountOf(n);
    return toRgb(hue - floor(hue), colour.value, colour.range);
  });
  ops.addWidened("AdjustSaturation", [](Node &n) {
    Colour colour(n[0]);
    return toRgb(colour.hue, colour.value,
                 clamp(colour.saturation() * amountOf(n), 0, 1) * colour.value);
  });
  ops.addWidened("AdjustContrastv2", [](Node &n) {
    Expr factor = amountOf(n);
    Expr mean = reduceMean(n[0], {-3, -2}, Keep);
    return (n[0] - mean) * factor + mean;
  });
}

} // namespace statelift::lowering
