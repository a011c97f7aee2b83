// What convolutions and pooling share: layouts, and windows that slide.
#pragma once

#include "Lowering/Node.h"

namespace statelift::lowering {

/// An op's `data_format`. Rules work with the channels last.
class ChannelOrder {
public:
  /// `rank` counts the batch and the channels too.
  ChannelOrder(Node &n, int64_t rank);

  Expr toLast(const Expr &x) const;
  Expr fromLast(const Expr &x) const {
    return isFirst ? moveAxis(x, -1, 1) : x;
  }
  /// A list with an entry, or `width` of them, for each axis.
  Shape toLast(Shape values, int64_t width = 1) const;

  int64_t rank;

private:
  bool isFirst;
};

/// The widths before and after each axis, by the op's `padding`. All lists have
/// an entry for every axis, with the channels last.
std::pair<Shape, Shape> windowPadding(Node &n, const ChannelOrder &order,
                                      Dims input, Dims window, Dims strides);

} // namespace statelift::lowering
