#include "Lowering/Rules/Windows.h"

namespace statelift::lowering {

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
  require(x.rank() == rank, "the shape ", x.shape(), " does not have ", rank,
          " dimensions");
  return isFirst ? moveAxis(x, 1, -1) : x;
}

Expr ChannelOrder::toLast(const Expr &x, Shape shape, StringRef what) const {
  if (isFirst)
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  requireShape(what, x.shape(), shape);
  return toLast(x);
}

Shape ChannelOrder::toLast(Shape values, int64_t width) const {
  require(std::ssize(values) == rank * width, "the list ", values,
          " does not fit ", rank, " dimensions");
  if (isFirst)
    std::rotate(values.begin() + width, values.begin() + 2 * width,
                values.end());
  return values;
}

WindowPlacement::WindowPlacement(Node &n, const ChannelOrder &order, Dims input,
                                 Dims window, Dims strides)
    : low(input.size()), high(input.size()) {
  enum : uint8_t { Valid, Same, Explicit };
  size_t kind = n.choice("padding", {"VALID", "SAME", "EXPLICIT"});
  Shape given = kind == Explicit
                    ? order.toLast(n.intsAttr("explicit_paddings"), 2)
                    : Shape();
  for (size_t d = 0; d < input.size(); ++d) {
    require(strides[d] > 0 && window[d] > 0,
            "its window and strides must be positive");
    if (kind == Explicit) {
      low[d] = numElements({{given[2 * d]}});
      high[d] = numElements({{given[2 * d + 1]}});
    } else if (kind == Same && input[d] > 0) {
      int64_t last = (input[d] - 1) / strides[d] * strides[d];
      int64_t total =
          std::max<int64_t>(last + numElements({{window[d]}}) - input[d], 0);
      low[d] = total / 2;
      high[d] = total - low[d];
    }
    // As in TensorFlow, a window that is only slightly too long gives an empty
    // output, and not an error.
    int64_t room = low[d] + input[d] + high[d] - numElements({{window[d]}});
    bool isSpatial = 0 < d && d + 1 < input.size();
    require(kind == Same || !isSpatial || room / strides[d] >= -1,
            "a window of ", window[d], " does not fit an axis of size ",
            input[d]);
    counts.push_back(room < 0 ? 0 : room / strides[d] + 1);
  }
  require(kind != Explicit ||
              llvm::all_equal<int64_t>(
                  {0, low.front(), high.front(), low.back(), high.back()}),
          ErrorKind::Unsupported, "it cannot pad the batch or the channels");
}

} // namespace statelift::lowering
