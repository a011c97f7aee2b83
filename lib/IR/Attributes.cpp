#include "IR/Attributes.h"

#include "Base/Fail.h"
#include "Sizes/SizeSpace.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {

Type toType(MLIRContext *context, DType dtype) {
  Builder b(context);
  switch (dtype) {
  case DType::Bool:
    return b.getI1Type();
  case DType::Float16:
    return b.getF16Type();
  case DType::BFloat16:
    return b.getBF16Type();
  case DType::Float32:
    return b.getF32Type();
  case DType::Float64:
    return b.getF64Type();
  case DType::Complex64:
    return ComplexType::get(b.getF32Type());
  case DType::Complex128:
    return ComplexType::get(b.getF64Type());
  case DType::String:
    fail(ErrorKind::Unsupported, "strings cannot be compiled");
  default:
    return IntegerType::get(context, 8 * sizeOf(dtype),
                            isSigned(dtype) ? IntegerType::Signless
                                            : IntegerType::Unsigned);
  }
}

std::optional<DType> toDType(Type type) {
  type = getElementTypeOrSelf(type);
  if (type.isSignlessInteger(1))
    return DType::Bool;
  if (type.isBF16())
    return DType::BFloat16;
  if (type.isF16() || type.isF32() || type.isF64())
    return findDType(Kind::Float, type.getIntOrFloatBitWidth() / 8);
  if (auto integer = dyn_cast<IntegerType>(type);
      integer && !integer.isSigned() && integer.getWidth() % 8 == 0)
    return findDType(integer.isUnsigned() ? Kind::Unsigned : Kind::Signed,
                     integer.getWidth() / 8);
  if (auto complex = dyn_cast<ComplexType>(type);
      complex && isa<FloatType>(complex.getElementType()))
    return findDType(Kind::Complex,
                     complex.getElementType().getIntOrFloatBitWidth() / 4);
  return std::nullopt;
}

DType dtypeOf(Value value) {
  if (std::optional<DType> dtype = toDType(value.getType()))
    return *dtype;
  fail(ErrorKind::Unsupported, "values of type ", value.getType(),
       " cannot be compiled");
}

Sizes sizesOf(Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  // A model's own encoding, which has no space, is passed over.
  auto codes = dyn_cast_if_present<DenseI64ArrayAttr>(type.getEncoding());
  return codes && SizeSpace::find() ? decodeSizes(codes.asArrayRef())
                                    : Sizes(type.getShape());
}

ArrayRef<int64_t> shapeOf(Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  if (type.getEncoding())
    sizesOf(value).pin();
  return type.getShape();
}

RankedTensorType tensorType(MLIRContext *context, DType dtype,
                            const Sizes &shape) {
  // This throws for a shape that the type could not represent.
  shape.product();
  return RankedTensorType::get(
      shape.samples(), toType(context, dtype),
      shape.isFixed() ? Attribute()
                      : DenseI64ArrayAttr::get(context, encodeSizes(shape)));
}

SmallVector<int64_t> encodeSizes(const Sizes &sizes) {
  return llvm::to_vector(llvm::map_range(sizes, SizeSpace::encode));
}

Sizes decodeSizes(ArrayRef<int64_t> codes) {
  Sizes sizes;
  for (int64_t code : codes)
    sizes.push_back(SizeSpace::decode(code));
  return sizes;
}

DenseElementsAttr toAttribute(MLIRContext *context, const Tensor &tensor) {
  RankedTensorType type = tensorType(context, tensor.dtype(), tensor.shape());
  if (tensor.dtype() == DType::Bool) {
    SmallVector<bool> flags(tensor.bytes().begin(), tensor.bytes().end());
    return DenseElementsAttr::get(type, flags);
  }
  auto bytes = tensor.bytes();
  return DenseElementsAttr::getFromRawBuffer(type,
                                             {bytes.data(), bytes.size()});
}

Tensor toTensor(DenseElementsAttr attribute) {
  std::optional<DType> dtype = toDType(attribute.getElementType());
  if (!dtype)
    fail(ErrorKind::Unsupported, "constants of type ", attribute.getType(),
         " cannot be compiled");
  Shape shape = attribute.getType().getShape().vec();
  ArrayRef<char> raw = attribute.getRawData();
  if (dtype != DType::Bool && !attribute.isSplat() && !raw.empty())
    return {*dtype, shape, raw.data()};

  // MLIR packs booleans into bits, and stores equal elements once.
  Tensor tensor(*dtype, shape);
  if (dtype == DType::Bool) {
    llvm::copy(attribute.getValues<bool>(),
               reinterpret_cast<bool *>(tensor.data()));
    return tensor;
  }
  for (int64_t i = 0; i < tensor.size(); ++i)
    llvm::copy(raw, reinterpret_cast<char *>(tensor.data()) + i * raw.size());
  return tensor;
}

} // namespace statelift
