#include "Base/Limits.h"
#include "Lowering/Rules/Xla/Operations.h"

namespace statelift::lowering::xla {

Expr padEachAxis(const Expr &x, const Expr &filler, const Sizes &low,
                 const Sizes &high, Dims interior) {
  require(llvm::all_equal(
              {x.sizes().size(), low.size(), high.size(), interior.size()}),
          "it needs widths for each axis of the shape ", x.sizes());
  require(filler.rank() == 0 && filler.dtype() == x.dtype(),
          "it needs a scalar of ", x.dtype(), " to pad with");
  return pad(x, filler, low, high, interior);
}

Window::Window(Shape strides, const Sizes &padding, Shape baseDilations,
               Shape dilations)
    : strides(std::move(strides)), baseDilations(std::move(baseDilations)),
      dilations(std::move(dilations)) {
  for (auto [index, width] : llvm::enumerate(padding)) {
    require(-kMaxElements <= width && width <= kMaxElements, "the padding ",
            width, " is out of range");
    (index % 2 ? high : low).push_back(width);
  }
}

void Window::requireRank(int64_t rank) const {
  require(llvm::all_equal({static_cast<size_t>(rank), strides.size(),
                           baseDilations.size(), dilations.size(), low.size(),
                           high.size()}),
          "its strides, dilations and padding are not all for ", rank, " axes");
  for (int64_t step : join({strides, baseDilations, dilations}))
    require(0 < step && step <= INT32_MAX, "the stride or dilation ", step,
            " is out of range");
}

} // namespace statelift::lowering::xla
