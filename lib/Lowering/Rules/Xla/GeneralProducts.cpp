#include "Lowering/Rules/Xla/Operations.h"

namespace statelift::lowering::xla {
namespace {

/// Multiplies in the widest of the three dtypes, and rounds once to `dtype`.
Expr multiplyAs(const Expr &lhs, const Expr &rhs, DType dtype,
                Combiner product) {
  DType working = dtype == DType::Bool ? DType::Int32 : dtype;
  for (DType operand : {lhs.dtype(), rhs.dtype()})
    if (isHalf(operand) && isHalf(working) && operand != working)
      working = DType::Float32;
    else if (kindOf(operand) == kindOf(working) &&
             sizeOf(operand) > sizeOf(working))
      working = operand;
  return convert(product(convert(lhs, working), convert(rhs, working)), dtype);
}

Expr arranged(const Expr &x, Dims order) {
  require(std::ssize(order) == x.rank() && x.rank() >= 2,
          "its dimension numbers do not fit the shape ", x.sizes());
  requireAxes(order, x.rank());
  return transpose(x, order);
}

/// Makes each group of the batch a group of features, which then meets only its
/// own part of the kernel.
Expr batchGroupsAsFeatures(const Expr &x, int64_t groups) {
  Size batch = x.extent(0);
  require(batch % groups == 0, "a batch of ", batch, " does not have ", groups,
          " groups");
  Expr split =
      reshape(x, joinSizes({groups, batch / groups, x.sizes().dropFront()}));
  return reshape(moveAxis(split, 0, -2),
                 joinSizes({batch / groups, x.sizes().dropFront().dropBack(),
                            Sizes{groups, x.extent(-1)}.product()}));
}

} // namespace

Expr dotGeneral(const Expr &lhs, const Expr &rhs, const DotAxes &axes,
                DType dtype) {
  return multiplyAs(lhs, rhs, dtype, [&](Expr a, Expr b) {
    return dot(a, b, axes.lhsContracted, axes.rhsContracted, axes.lhsBatch,
               axes.rhsBatch);
  });
}

Expr convolveGeneral(Expr input, Expr kernel, const ConvolutionForm &form,
                     const Window &window, DType dtype) {
  input = arranged(input, form.input);
  kernel = arranged(kernel, form.kernel);
  window.requireRank(input.rank() - 2);
  require(std::min(form.featureGroups, form.batchGroups) == 1,
          "its counts of groups must be positive, and one of them 1");
  require(form.output.size() == form.input.size(),
          "its result must have the rank of its input");
  requireAxes(form.output, input.rank());
  if (form.batchGroups > 1)
    input = batchGroupsAsFeatures(input, form.batchGroups);
  ConvolutionWindow steps{
      window.strides,   window.low,
      window.high,      window.baseDilations,
      window.dilations, form.featureGroups * form.batchGroups};
  auto of = [&](const Expr &a, const Expr &b) { return convolve(a, b, steps); };
  Expr result = multiplyAs(input, kernel, dtype, [&](Expr a, Expr b) {
    if (!isComplex(a.dtype()))
      return of(a, b);
    return complex(of(real(a), real(b)) - of(imag(a), imag(b)),
                   of(real(a), imag(b)) + of(imag(a), real(b)));
  });
  return transpose(result, inversePermutation(form.output));
}

} // namespace statelift::lowering::xla
