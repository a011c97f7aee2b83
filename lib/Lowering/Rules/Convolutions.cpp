// Convolutions, and their gradients, which are convolutions too.

#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Windows.h"

namespace statelift::lowering {
namespace {

Sizes spatial(const Sizes &all) { return all.dropFront().dropBack(); }

/// One convolution, with the channels last and a filter of `[space..., in,
/// out]`.
class Convolution {
public:
  Convolution(Node &n, const Sizes &inputShape, const Sizes &filterShape,
              bool depthwise)
      : order(n, std::ssize(inputShape)), input(order.toLast(inputShape)),
        declaredFilter(filterShape), filter(filterShape) {
    require(filter.size() == input.size(), "a filter of shape ", filter,
            " does not fit an input of shape ", inputShape);
    size_t in = filter.size() - 2;
    if (depthwise) {
      require(filter[in] == input.back(), "a filter of shape ", filter,
              " does not fit an input of shape ", inputShape);
      filter.back() *= std::exchange(filter[in], 1);
    }
    window.groups =
        input.back() == filter[in]
            ? 1
            : std::max<int64_t>(input.back().pin() /
                                    std::max<int64_t>(filter[in].pin(), 1),
                                1);
    require(Sizes{filter[in], window.groups}.product() == input.back() ||
                (depthwise && input.back() == 0),
            "a filter of shape ", filterShape,
            " does not fit an input of shape ", inputShape);

    Shape strides = order.toLast(n.intsAttr("strides"));
    Shape dilations = n.intsAttr("dilations");
    dilations =
        dilations.empty() ? Shape(input.size(), 1) : order.toLast(dilations);
    require(llvm::all_equal<int64_t>({1, strides.front(), strides.back(),
                                      dilations.front(), dilations.back()}),
            ErrorKind::Unsupported,
            "strides and dilations over the batch or the channels are not "
            "supported");
    window.strides = spatial(strides).pin();
    window.filterDilations = spatial(dilations).pin();
    window.inputDilations = Shape(in, 1);
    for (auto [size, dilation] : llvm::zip(filter, window.filterDilations))
      extents.push_back(hlo::dilated(size, dilation));
    WindowPlacement placement(n, order, input, joinSizes({1, extents, 1}),
                              strides);
    window.low = spatial(placement.low);
    window.high = spatial(placement.high);
    output =
        joinSizes({input.front(), spatial(placement.counts), filter.back()});
  }

  int64_t groups() const { return window.groups; }

  Expr forward(const Expr &x, const Expr &weights) const {
    return order.fromLast(
        convolve(order.toLast(x), reshape(weights, filter), window));
  }

  /// The input's gradient is a convolution of the output's gradient, dilated by
  /// the strides, with the reversed filter.
  Expr inputGradient(const Expr &weights, Expr gradient) const {
    gradient = order.toLast(gradient, output, "its gradient");
    if (gradient.count() == 0 || input.product() == 0)
      return order.fromLast(gradient.emitter().zeros(input, gradient.dtype()));
    ConvolutionWindow back{
        Shape(rank(), 1),       {},           {}, window.strides,
        window.filterDilations, window.groups};
    // The padding decides which taps meet each result. Where it is open, the
    // result therefore starts with the padding's own gradient, which is cut
    // off.
    Sizes starts = Sizes::filled(input.size());
    Sizes limits = input;
    for (size_t d = 0; d < rank(); ++d) {
      starts[d + 1] = window.low[d].isFixed() ? 0 : window.low[d];
      limits[d + 1] += starts[d + 1];
      back.low.push_back(extents[d] - 1 - window.low[d] + starts[d + 1]);
      back.high.push_back(
          input[d + 1] + window.low[d] -
          hlo::dilated(gradient.extent(static_cast<int64_t>(d) + 1),
                       window.strides[d]));
    }
    Sizes space = filter.dropBack(2);
    Size perGroup = filter.back() / window.groups;
    Expr turned = reverse(
        reshape(weights,
                joinSizes({space, {filter[rank()], window.groups, perGroup}})),
        hlo::otherDimensions(rank(), {}));
    turned = moveAxis(moveAxis(turned, -1, -3), -1, -2);
    turned = reshape(turned, joinSizes({space, {perGroup, input.back()}}));
    return order.fromLast(
        slice(convolve(gradient, turned, back), starts, limits));
  }

  /// The filter's gradient is a convolution of the input with the output's
  /// gradient as the filter, with the batch and the channels swapped.
  Expr filterGradient(const Expr &x, Expr gradient) const {
    gradient = order.toLast(gradient, output, "its gradient");
    if (gradient.count() == 0 || x.count() == 0)
      return x.emitter().zeros(declaredFilter, x.dtype());
    ConvolutionWindow back{
        window.filterDilations, window.low,     {},
        Shape(rank(), 1),       window.strides, window.groups};
    // The part of the input that no window reaches is cropped first. The
    // transposes then feed the convolution directly, so the engine can fold
    // them into it.
    Sizes used = input;
    for (size_t d = 0; d < rank(); ++d) {
      Size reach = hlo::dilated(gradient.extent(static_cast<int64_t>(d) + 1),
                                window.strides[d]) +
                   extents[d] - 1 - window.low[d];
      used[d + 1] = minSize(maxSize(reach, 0), input[d + 1]);
      back.high.push_back(reach - used[d + 1]);
    }
    Expr grouped =
        reshape(slice(order.toLast(x), Sizes::filled(used.size()), used),
                joinSizes({used.dropBack(), {window.groups, filter[rank()]}}));
    Expr swapped = reshape(moveAxis(moveAxis(grouped, 0, -1), -2, 0),
                           joinSizes({filter[rank()], spatial(used),
                                      window.groups * input.front()}));
    return reshape(
        moveAxis(convolve(swapped, moveAxis(gradient, 0, -2), back), 0, -2),
        declaredFilter);
  }

private:
  size_t rank() const { return extents.size(); }

  ChannelOrder order;
  Sizes input, output;
  Sizes declaredFilter;
  /// The filter's shape. A depthwise filter is reshaped to that of a grouped
  /// convolution.
  Sizes filter;
  Sizes extents;
  ConvolutionWindow window;
};

Expr forward(Node &n, bool depthwise) {
  return Convolution(n, n[0].sizes(), n[1].sizes(), depthwise)
      .forward(n[0], n[1]);
}

/// Lowers tf.Conv, which has any spatial rank and may have several batch axes.
Expr general(Node &n) {
  int64_t inner = n[1].rank() - 1;
  int64_t batchDims = n.intAttr("batch_dims");
  require(inner >= 2 && batchDims >= 0 && n[0].rank() - inner == batchDims,
          "a filter of shape ", n[1].sizes(),
          " does not fit an input of shape ", n[0].sizes(), " with ", batchDims,
          " batch dimensions");
  Sizes batch = n[0].sizes().dropBack(inner);
  Expr x =
      reshape(n[0], joinSizes({batch.product(), n[0].sizes().takeBack(inner)}));
  Convolution convolution(n, x.sizes(), n[1].sizes(), /*depthwise=*/false);
  int64_t groups = n.intAttr("groups");
  require(groups == 1 || groups == convolution.groups(), "a filter of shape ",
          n[1].sizes(), " does not make ", groups, " groups");
  Expr y = convolution.forward(x, n[1]);
  return reshape(y, joinSizes({batch, y.sizes().dropFront()}));
}

/// Returns a shape from an input that is either a vector of sizes, or a tensor
/// of that shape.
Sizes shapeInput(Node &n, int64_t index) {
  return n[index].rank() == 1 ? n.sizes(index) : n[index].sizes();
}

Expr inputGradient(Node &n, bool depthwise) {
  Sizes shape = shapeInput(n, 0);
  // The batch and the channels may be left out.
  if (shape.size() == 2 && n[2].rank() == 4)
    shape = n.stringAttr("data_format") == "NCHW"
                ? joinSizes({n[2].extent(0), n[1].extent(2), shape})
                : joinSizes({n[2].extent(0), shape, n[1].extent(2)});
  return Convolution(n, shape, n[1].sizes(), depthwise)
      .inputGradient(n[1], n[2]);
}

Expr filterGradient(Node &n, bool depthwise) {
  return Convolution(n, n[0].sizes(), shapeInput(n, 1), depthwise)
      .filterGradient(n[0], n[2]);
}

/// The paddings and the filter are the op's last inputs.
Expr padAndConvolve(Node &n, const Expr &x) {
  Expr padded = Delegate(n, "MirrorPad").passing({"mode"})({x, n[-2]});
  return Delegate(n, "Conv2D").passing({"strides", "padding"})({padded, n[-1]});
}

Expr resizePadAndConvolve(Node &n) {
  return padAndConvolve(
      n,
      Delegate(n, "ResizeBilinear")
          .with("align_corners", n.attr("resize_align_corners"))({n[0], n[1]}));
}

} // namespace

void addConvolutionRules(RuleTable &ops) {
  ops.addWidened("Conv", general);
  ops.addWidened("Conv2D Conv3D", [](Node &n) { return forward(n, false); });
  ops.addWidened("Conv2DBackpropInput Conv2DBackpropInputV2 "
                 "Conv3DBackpropInput Conv3DBackpropInputV2",
                 [](Node &n) { return inputGradient(n, false); });
  ops.addWidened("Conv2DBackpropFilter Conv2DBackpropFilterV2 "
                 "Conv3DBackpropFilter Conv3DBackpropFilterV2",
                 [](Node &n) { return filterGradient(n, false); });
  ops.addWidened("FusedPadConv2D",
                 [](Node &n) { return padAndConvolve(n, n[0]); });
  ops.addWidened("FusedResizeAndPadConv2D", resizePadAndConvolve);
  ops.addWidened("DepthwiseConv2dNative",
                 [](Node &n) { return forward(n, true); });
  ops.addWidened("DepthwiseConv2dNativeBackpropInput",
                 [](Node &n) { return inputGradient(n, true); });
  ops.addWidened("DepthwiseConv2dNativeBackpropFilter",
                 [](Node &n) { return filterGradient(n, true); });
}

} // namespace statelift::lowering
