#include "Serve/Protocol/ProtoTensors.h"

#include "Base/ElementTypes.h"
#include "Host/Kernels/Parsing/Tensors.h"
#include "Serve/Protocol/Failure.h"

namespace statelift::serve {
namespace {

DType dtypeOf(const serving::TensorValues &values) {
  for (int index = 0; index < kNumDTypes; ++index)
    if (toProto(static_cast<DType>(index)) == values.dtype())
      return static_cast<DType>(index);
  fail("it has TensorFlow's dtype number ", static_cast<int>(values.dtype()),
       ", which is not supported");
}

/// Returns the tensor's dtype, once it is known to be of a tolerable size.
DType screen(const std::string &bytes, uint64_t maxBytes) {
  serving::TensorValues values;
  require(values.ParseFromString(bytes), "it is not a TensorProto");
  DType dtype = dtypeOf(values);
  Shape shape;
  for (const serving::TensorShape::Dim &dim : values.tensor_shape().dim())
    shape.push_back(dim.size());
  uint64_t count = numElements(shape);
  const auto &strings = values.string_val();
  uint64_t repeatedBytes =
      sizeOf(dtype) + (strings.empty() ? 0 : strings.rbegin()->size());
  refuseUnless(count - std::min<uint64_t>(count, strings.size()) <=
                   maxBytes / repeatedBytes,
               Status::TooLarge, "an input of shape ", shape,
               " is larger than the server's --max-body-mb");
  return dtype;
}

template <typename Stored, typename List>
void append(const Tensor &tensor, List &list) {
  const auto *first = reinterpret_cast<const Stored *>(tensor.data());
  size_t count = tensor.byteSize() / sizeof(Stored);
  list.Add(first, first + count);
}

} // namespace

serving::DataType toProto(DType dtype) {
  return static_cast<serving::DataType>(host::tensorFlowCodeOf(dtype));
}

serving::TensorShape toProto(const std::optional<Shape> &shape) {
  serving::TensorShape message;
  message.set_unknown_rank(!shape);
  for (int64_t size : shape.value_or(Shape()))
    message.add_dim()->set_size(size);
  return message;
}

Tensor readTensor(std::string_view name, const std::string &bytes,
                  uint64_t maxBytes) try {
  return host::fromTensorProto(bytes, screen(bytes, maxBytes));
} catch (const Failure &) {
  throw;
} catch (const Error &error) {
  failWithin(error, "cannot read the input '", name, "': ");
}

void writeTensor(const Tensor &tensor, serving::TensorValues &values) {
  // The elements are copied into the message, and that into its bytes.
  requireMemoryForAnswer(tensor.size(),
                         2 * std::max(sizeOf(tensor.dtype()), sizeof(int)));
  values.set_dtype(toProto(tensor.dtype()));
  *values.mutable_tensor_shape() = toProto(tensor.shape());
  switch (tensor.dtype()) {
  case DType::Bool:
    return append<bool>(tensor, *values.mutable_bool_val());
  case DType::Int64:
    return append<int64_t>(tensor, *values.mutable_int64_val());
  case DType::UInt32:
    return append<uint32_t>(tensor, *values.mutable_uint32_val());
  case DType::UInt64:
    return append<uint64_t>(tensor, *values.mutable_uint64_val());
  case DType::Float16:
  case DType::BFloat16:
    return append<uint16_t>(tensor, *values.mutable_half_val());
  case DType::Float32:
    return append<float>(tensor, *values.mutable_float_val());
  case DType::Float64:
    return append<double>(tensor, *values.mutable_double_val());
  case DType::Complex64:
    return append<float>(tensor, *values.mutable_scomplex_val());
  case DType::Complex128:
    return append<double>(tensor, *values.mutable_dcomplex_val());
  case DType::String:
    for (const std::string &string : tensor.strings())
      values.add_string_val(string);
    return;
  default:
    return withCppType(tensor.dtype(), [&]<typename T>(T) {
      if constexpr (std::is_integral_v<T>)
        append<T>(tensor, *values.mutable_int_val());
    });
  }
}

} // namespace statelift::serve
