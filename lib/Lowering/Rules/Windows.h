// What convolutions and pooling share: layouts, and windows that slide.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// An op's `data_format`. Rules work with the channels last.
class ChannelOrder {
public:
  /// `rank` counts the batch and the channels too.
  ChannelOrder(Node &n, int64_t rank);

  Expr toLast(const Expr &x) const;
  /// Also throws Error unless the result has `shape`. `what` names `x` in that
  /// error.
  Expr toLast(const Expr &x, Sizes shape, StringRef what) const;
  Expr fromLast(const Expr &x) const {
    return isFirst ? moveAxis(x, -1, 1) : x;
  }
  /// Reorders a list that has `width` entries for each axis.
  Sizes toLast(Sizes values, int64_t width = 1) const;
  Shape toLast(const Shape &values) const {
    return toLast(Sizes(values)).pin();
  }

  int64_t rank;

private:
  bool isFirst;
};

/// Where an op's `padding` puts its windows. All lists have an entry for every
/// axis, with the channels last.
struct WindowPlacement {
  WindowPlacement() = default;
  WindowPlacement(Node &n, const ChannelOrder &order, const Sizes &input,
                  const Sizes &window, Dims strides);

  /// The widths of the padding before and after each axis. After an open one,
  /// it may reach beyond the last window.
  Sizes low, high;
  /// How many windows fit along each axis.
  Sizes counts;
};

} // namespace statelift::lowering
