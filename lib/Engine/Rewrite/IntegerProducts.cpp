// Has the float32 kernel multiply matrices of 8-bit integers, as Keras's
// quantized layers do. A float32 holds every whole number up to 2^24, so a sum
// is exact if it is cut into parts that cannot exceed that.

#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {
namespace {

using namespace hlo;

constexpr int64_t kMaxExact = 1 << 24;
/// Each part is a call, and a pass over the result.
constexpr int64_t kMaxParts = 64;
/// With fewer multiplications, generated loops are as fast.
constexpr double kMinWork = 1 << 15;

/// Returns the 8-bit value that `value` is a cast of, or null.
Value bytesBehind(Value value) {
  auto convert = storageOf(value).getDefiningOp<ConvertOp>();
  return convert && llvm::is_contained({DType::Int8, DType::UInt8},
                                       dtypeOf(convert.getOperand()))
             ? convert.getOperand()
             : nullptr;
}

int64_t largestMagnitude(Value bytes) {
  return isSigned(dtypeOf(bytes)) ? -INT8_MIN : UINT8_MAX;
}

/// Emits up to `count` elements of `value` from `first` on, along dimension
/// `d`.
Value emitPart(OpBuilder &builder, Value value, int64_t d, int64_t first,
               int64_t count) {
  Sizes limits = sizesOf(value);
  Sizes starts = Sizes::filled(limits.size());
  if (limits[d].is(count))
    return value;
  starts[d] = first;
  limits[d] = minSize(first + count, limits[d]);
  return emitShaped<SliceOp>(builder, value, starts, limits,
                             Shape(limits.size(), 1));
}

void multiplyAsFloats(DotGeneralOp dot) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  std::array bytes{bytesBehind(dot.getLhs()), bytesBehind(dot.getRhs())};
  std::array summed{dims.getLhsContractingDimensions(),
                    dims.getRhsContractingDimensions()};
  Sizes terms = sizesOf(dot.getLhs()).pick(summed[0]);
  if (dtypeOf(dot) != DType::Int32 || !bytes[0] || !bytes[1] || terms.empty() ||
      !terms.isFixed() ||
      static_cast<double>(typicalCount(dot)) * typicalCount(terms) < kMinWork)
    return;
  // The parts are ranges of the first dimension that is summed.
  int64_t length = terms[0].pin();
  int64_t longest = kMaxExact / largestMagnitude(bytes[0]) /
                    largestMagnitude(bytes[1]) /
                    typicalCount(terms.dropFront());
  if (length > longest * kMaxParts)
    return;
  int64_t step =
      llvm::divideCeilSigned(length, llvm::divideCeilSigned(length, longest));

  OpBuilder builder(dot);
  std::array<Value, 2> floats;
  for (unsigned side : {0, 1})
    floats[side] =
        emitReshape(builder, emitConvert(builder, bytes[side], DType::Float32),
                    sizesOf(dot->getOperand(side)));
  Value sum;
  for (int64_t first = 0; first < length; first += step) {
    SmallVector<Value> operands;
    for (unsigned side : {0, 1})
      operands.push_back(
          emitPart(builder, floats[side], summed[side][0], first, step));
    auto part = cast<DotGeneralOp>(builder.clone(*dot));
    part->setOperands(operands);
    part.getResult().setType(
        tensorType(dot.getContext(), DType::Float32, sizesOf(dot)));
    Value product = emitConvert(builder, part, DType::Int32);
    sum =
        sum ? AddOp::create(builder, dot.getLoc(), sum.getType(), sum, product)
            : product;
  }
  dot.replaceAllUsesWith(sum);
  dot.erase();
}

} // namespace

void multiplyIntegersAsFloats(func::FuncOp function) {
  function.walk(multiplyAsFloats);
}

} // namespace statelift::engine
