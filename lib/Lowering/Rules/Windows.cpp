#include "Lowering/Rules/Windows.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

/// Returns the widths before and after an axis that SAME gives, so that a
/// window starts at each stride.
std::pair<Size, Size> samePadding(Size size, Size window, int64_t stride) {
  Size total = floorDiv(size - 1, stride) * stride + window - size;
  if (total.isFixed())
    total = maxSize(total, 0);
  // The total depends on the size modulo the stride, but often its half does
  // not, which these bounds show.
  Size least = floorDiv(maxSize(window - stride, 0), 2);
  Size most = floorDiv(window - 1, 2);
  Size low =
      least.is(most) ? most : minSize(maxSize(floorDiv(total, 2), least), most);
  // An open total may be negative if the windows leave gaps. The greatest total
  // then stands in for it, and adds no window.
  bool isExact = total.isFixed() || (window >= stride && total >= low);
  return {low, (isExact ? total : window - 1) - low};
}

} // namespace

ChannelOrder::ChannelOrder(Node &n, int64_t rank) : rank(rank) {
  size_t format =
      !n.attr("data_format")
          ? 0
          : n.choice("data_format", {"NHWC", "NDHWC", "CHANNELS_LAST", "NCHW",
                                     "NCDHW", "CHANNELS_FIRST"});
  isFirst = format >= 3;
  require(rank >= 3,
          "its input must have a batch, a channel and a spatial axis");
}

Expr ChannelOrder::toLast(const Expr &x) const {
  require(x.rank() == rank, "the shape ", x.sizes(), " does not have ", rank,
          " dimensions");
  return isFirst ? moveAxis(x, 1, -1) : x;
}

Expr ChannelOrder::toLast(const Expr &x, Sizes shape, StringRef what) const {
  if (isFirst)
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  requireShape(what, x.sizes(), shape);
  return toLast(x);
}

Sizes ChannelOrder::toLast(Sizes values, int64_t width) const {
  require(std::ssize(values) == rank * width, "the list ", values,
          " does not fit ", rank, " dimensions");
  if (isFirst)
    std::rotate(values.begin() + width, values.begin() + 2 * width,
                values.end());
  return values;
}

WindowPlacement::WindowPlacement(Node &n, const ChannelOrder &order,
                                 const Sizes &input, const Sizes &window,
                                 Dims strides)
    : low(Sizes::filled(input.size())), high(low) {
  enum : uint8_t { Valid, Same, Explicit };
  size_t kind = n.choice("padding", {"VALID", "SAME", "EXPLICIT"});
  Sizes given = kind == Explicit
                    ? order.toLast(n.intsAttr("explicit_paddings"), 2)
                    : Sizes();
  for (size_t d = 0; d < input.size(); ++d) {
    require(strides[d] > 0 && window[d] > 0,
            "its window and strides must be positive");
    if (kind == Explicit) {
      low[d] = Sizes{given[2 * d]}.product();
      high[d] = Sizes{given[2 * d + 1]}.product();
    } else if (kind == Same && input[d] > 0) {
      std::tie(low[d], high[d]) =
          samePadding(input[d], Sizes{window[d]}.product(), strides[d]);
    }
    // As in TensorFlow, a window that is only slightly too long gives an empty
    // output, and not an error.
    Size room = low[d] + input[d] + high[d] - Sizes{window[d]}.product();
    bool isSpatial = 0 < d && d + 1 < input.size();
    require(kind == Same || !isSpatial || room / strides[d] >= -1,
            "a window of ", window[d], " does not fit an axis of size ",
            input[d]);
    counts.push_back(room < 0 ? 0 : room / strides[d] + 1);
  }
  require(kind != Explicit || Sizes{low.front(), high.front(), low.back(),
                                    high.back()} == Sizes::filled(4),
          ErrorKind::Unsupported, "it cannot pad the batch or the channels");
}

} // namespace statelift::lowering
