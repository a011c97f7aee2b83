// Large float32 products and convolutions.

#include "Engine/Library/Library.h"
#include "Support/Attributes.h"
#include "Support/Fail.h"

#include <dnnl.hpp>

namespace statelift::engine {
namespace {

using namespace hlo;
using dnnl::memory;

/// Below this many multiplications, a call costs more than it saves.
constexpr double kMinProductWork = 1 << 16;
constexpr double kMinConvolutionWork = 1 << 20;

struct ProductSizes {
  explicit ProductSizes(DotGeneralOp dot) {
    DotDimensionsAttr dims = dot.getDotDimensionNumbers();
    auto count = [](Value operand, ArrayRef<int64_t> some) {
      return numElements(pick(shapeOf(operand), some));
    };
    batch = count(dot.getLhs(), dims.getLhsBatchingDimensions());
    summed = count(dot.getLhs(), dims.getLhsContractingDimensions());
    int64_t paired = std::max<int64_t>(batch * summed, 1);
    rows = numElements(dot.getLhs()) / paired;
    columns = numElements(dot.getRhs()) / paired;
  }

  int64_t batch, summed, rows, columns;
};

/// Describes a tensor of ours in the order of dimensions that oneDNN names.
memory::desc describe(const Shape &shape, ArrayRef<int64_t> order) {
  return {pick(shape, order), memory::data_type::f32,
          pick(rowMajorStrides(shape), order)};
}

Shape withSpatial(Shape leading, int64_t firstSpatial, size_t count) {
  for (size_t d = 0; d < count; ++d)
    leading.push_back(firstSpatial + static_cast<int64_t>(d));
  return leading;
}

} // namespace

bool isLargeProduct(DotGeneralOp dot) {
  ProductSizes sizes(dot);
  // With a vector on one side, reading the matrix is all the work.
  return dtypeOf(dot.getResult()) == DType::Float32 &&
         std::min(sizes.rows, sizes.columns) > 1 &&
         static_cast<double>(sizes.rows * sizes.summed) *
                 static_cast<double>(sizes.columns) >=
             kMinProductWork;
}

LibraryCall makeProduct(DotGeneralOp dot) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  bool flipLhs =
      matrixOrder(shapeOf(dot.getLhs()).size(), dims.getLhsBatchingDimensions(),
                  dims.getLhsContractingDimensions()) ==
      MatrixOrder::SummedFirst;
  bool flipRhs =
      matrixOrder(shapeOf(dot.getRhs()).size(), dims.getRhsBatchingDimensions(),
                  dims.getRhsContractingDimensions()) ==
      MatrixOrder::SummedLast;
  return [=, sizes = ProductSizes(dot)](void *const *addresses,
                                        const CallOptions &) {
    auto [batch, k, m, n] = sizes;
    auto matrix = [&](int operand) {
      return static_cast<float *>(addresses[operand]);
    };
    for (int64_t i = 0; i < batch; ++i)
      dnnl::error::wrap_c_api(dnnl_sgemm(flipLhs ? 'T' : 'N',
                                         flipRhs ? 'T' : 'N', m, n, k, 1,
                                         matrix(0) + i * m * k, flipLhs ? m : k,
                                         matrix(1) + i * k * n, flipRhs ? k : n,
                                         0, matrix(2) + i * m * n, n),
                              "a matrix product ran out of memory");
  };
}

bool isLargeConvolution(ConvolutionOp convolution) {
  ArrayRef<int64_t> filter = shapeOf(convolution.getRhs());
  // Our own loops are as good where each group has one channel.
  return dtypeOf(convolution.getResult()) == DType::Float32 &&
         filter.size() > 2 && filter.size() <= 5 &&
         convolution.getFeatureGroupCount() == 1 &&
         llvm::all_of(convolution.getLhsDilation(),
                      [](int64_t d) { return d == 1; }) &&
         static_cast<double>(numElements(convolution.getResult())) *
                 static_cast<double>(numElements(filter.drop_back())) >=
             kMinConvolutionWork;
}

LibraryCall makeConvolution(ConvolutionOp convolution) {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  size_t rank = convolution.getWindowStrides().size();
  auto last = static_cast<int64_t>(rank) + 1;
  memory::desc input =
      describe(shapeOf(convolution.getLhs()), withSpatial({0, last}, 1, rank));
  memory::desc filter = describe(shapeOf(convolution.getRhs()),
                                 withSpatial({last, last - 1}, 0, rank));
  memory::desc output = describe(shapeOf(convolution.getResult()),
                                 withSpatial({0, last}, 1, rank));
  Shape gaps;
  Shape low;
  Shape high;
  Shape padding = convolution.getPaddingValues();
  for (auto [d, dilation] : llvm::enumerate(convolution.getRhsDilation())) {
    gaps.push_back(dilation - 1);
    low.push_back(padding[2 * d]);
    high.push_back(padding[2 * d + 1]);
  }

  try {
    dnnl::convolution_forward::primitive_desc choice(
        {dnnl::prop_kind::forward_inference,
         dnnl::algorithm::convolution_direct,
         input,
         {filter.dims(), memory::data_type::f32, memory::format_tag::any},
         output,
         convolution.getWindowStrides().vec(),
         gaps,
         low,
         high},
        cpu);
    return [=, packedLayout = choice.weights_desc(),
            primitive = dnnl::convolution_forward(choice)](
               void *const *addresses, const CallOptions &) {
      dnnl::stream stream(cpu);
      memory weights(filter, cpu, addresses[1]);
      memory packed(packedLayout, cpu);
      dnnl::reorder(weights, packed).execute(stream, weights, packed);
      primitive.execute(stream,
                        {{DNNL_ARG_SRC, memory(input, cpu, addresses[0])},
                         {DNNL_ARG_WEIGHTS, packed},
                         {DNNL_ARG_DST, memory(output, cpu, addresses[2])}});
      stream.wait();
    };
  } catch (const dnnl::error &error) {
    fail("oneDNN cannot convolve the shapes ", shapeOf(convolution.getLhs()),
         " and ", shapeOf(convolution.getRhs()), ": ", error.what());
  }
}

} // namespace statelift::engine
