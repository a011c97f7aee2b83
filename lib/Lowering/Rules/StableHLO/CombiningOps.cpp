// The ops in which many elements go into each one of the result.

#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/StableHLO/Interpreter.h"
#include "Lowering/Rules/Xla/Operations.h"

namespace statelift::lowering::stablehlo {
namespace {

using namespace xla;

/// Every product is taken in full precision, whatever algorithm it names.
Expr dotOf(Instruction &n) {
  const vhlo::Dictionary &numbers = n.attributes;
  return dotGeneral(n[0], n[1],
                    {numbers.integers("lhs_contracting_dimensions"),
                     numbers.integers("rhs_contracting_dimensions"),
                     numbers.integers("lhs_batching_dimensions"),
                     numbers.integers("rhs_batching_dimensions")},
                    n.dtype());
}

Expr convolution(Instruction &n, const Sizes &padding) {
  const vhlo::Dictionary &numbers = n.attributes;
  auto axis = [&](StringRef role) {
    return numbers.integer(text(role, "_dimension"));
  };
  auto space = [&](StringRef of) {
    return numbers.integers(text(of, "_spatial_dimensions"));
  };
  ConvolutionForm form{
      join({axis("input_batch"), space("input"), axis("input_feature")}),
      join({space("kernel"), axis("kernel_input_feature"),
            axis("kernel_output_feature")}),
      join({axis("output_batch"), space("output"), axis("output_feature")}),
      numbers.integer("feature_group_count"),
      numbers.integer("batch_group_count")};
  Shape flipped;
  for (auto [spatial, isFlipped] :
       llvm::zip(space("kernel"), numbers.integers("window_reversal")))
    if (isFlipped)
      flipped.push_back(spatial);
  return convolveGeneral(n[0], reverse(n[1], flipped), form,
                         {numbers.integers("window_strides"), padding,
                          numbers.integers("lhs_dilation"),
                          numbers.integers("rhs_dilation")},
                         n.dtype());
}

Exprs reduce(Instruction &n) {
  size_t count = n.operands.size() / 2;
  Exprs inputs = n.some(0, count);
  return reduceBy(inputs, n.some(count, count),
                  n.attributes.integers("dimensions"),
                  n.computation(0, twice(inputs)));
}

Exprs reduceWindow(Instruction &n) {
  const vhlo::Dictionary &numbers = n.attributes;
  size_t count = n.operands.size() / 2;
  Exprs inputs = n.some(0, count);
  return reduceWindowsBy(
      inputs, n.some(count, count), numbers.integers("window_dimensions"),
      {numbers.integers("window_strides"), numbers.integers("padding"),
       numbers.integers("base_dilations"),
       numbers.integers("window_dilations")},
      n.computation(0, twice(inputs)));
}

Expr selectAndScatterOf(Instruction &n) {
  const vhlo::Dictionary &numbers = n.attributes;
  Shape ones(n[0].rank(), 1);
  return selectAndScatter(
      n[0], n[1], n[2], numbers.integers("window_dimensions"),
      {numbers.integers("window_strides"), numbers.integers("padding"), ones,
       ones},
      n.computation(0, twice({n[0]})), n.computation(1, twice({n[2]})));
}

Expr scatterOf(Instruction &n) {
  require(n.operands.size() <= 3, ErrorKind::Unsupported,
          "it scatters into several tensors; scatter into each by itself");
  const vhlo::Dictionary &numbers = n.attributes;
  IndexAxes axes{numbers.integers("update_window_dims"),
                 numbers.integers("inserted_window_dims"),
                 numbers.integers("scatter_dims_to_operand_dims"),
                 numbers.integer("index_vector_dim")};
  if (numbers.find("input_batching_dims")) {
    axes.operandBatch = numbers.integers("input_batching_dims");
    axes.indicesBatch = numbers.integers("scatter_indices_batching_dims");
  }
  return scatterWindows(n[0], n[1], n[2], axes,
                        n.computation(0, twice({n[0]})));
}

Exprs sort(Instruction &n) {
  Exprs inputs = n.some(0, n.operands.size());
  return sortBy(inputs, n.attributes.integer("dimension"),
                n.computation(0, paired(inputs)));
}

Exprs fourierTransform(Instruction &n) {
  constexpr StringLiteral kKinds[] = {"FFT", "IFFT", "RFFT", "IRFFT"};
  int64_t kind = n.attributes.integer("fft_type");
  Shape lengths = n.attributes.integers("fft_length");
  require(0 <= kind && kind < std::ssize(kKinds) && !lengths.empty() &&
              lengths.size() <= 3,
          ErrorKind::DamagedFile, "its type or its length is out of range");
  return lowerAs(
      text(kKinds[kind], lengths.size() == 1 ? "" : text(lengths.size(), "D")),
      {n[0], n.emit.vector(lengths, DType::Int64)}, n.dtype());
}

} // namespace

void addCombiningOps(Formulas &ops) {
  ops.add("dot_general", dotOf);
  ops.add("dot", [](Instruction &n) {
    return dotGeneral(n[0], n[1], {{n[0].axis(-1)}, {0}}, n.dtype());
  });
  ops.add("convolution", [](Instruction &n) {
    return convolution(n, n.attributes.integers("padding"));
  });
  ops.add("dynamic_conv",
          [](Instruction &n) { return convolution(n, n.sizes(2)); });
  ops.add("fft", fourierTransform);
  ops.add("reduce", reduce);
  ops.add("reduce_window", reduceWindow);
  ops.add("select_and_scatter", selectAndScatterOf);
  ops.add("scatter", scatterOf);
  ops.add("sort", sort);
}

} // namespace statelift::lowering::stablehlo
