#include "Host/Kernels/Parsing/Tensors.h"

#include "Base/Memory.h"
#include "SavedModel/Graph/Protos.h"

#include <protozero/pbf_writer.hpp>

namespace statelift::host {

int tensorFlowCodeOf(DType dtype) { return exportDType(dtype); }

Tensor fromTensorProto(const std::string &bytes, DType dtype) {
  proto::Tensor message;
  require(throwingOnlyErrors([&] { return message.ParseFromString(bytes); }) &&
              message.has_dtype(),
          "its input of ", bytes.size(), " bytes is not a serialized tensor; ",
          "pass what tf.io.serialize_tensor gives");
  Tensor tensor;
  try {
    tensor = importTensor(message);
  } catch (const Error &error) {
    // The fault is in the call's data, and not in the model's file.
    fail(error.kind() == ErrorKind::OutOfMemory ? error.kind()
                                                : ErrorKind::BadInput,
         "the serialized tensor cannot be read: ", error.what());
  }
  require(tensor.dtype() == dtype, "the serialized tensor is ", tensor.dtype(),
          ", but must be ", dtype);
  // Compiled code takes a bool to be 0 or 1.
  require(dtype != DType::Bool ||
              llvm::all_of(tensor.bytes(), [](uint8_t x) { return x <= 1; }),
          "the serialized tensor has a bool that is neither 0 nor 1");
  return tensor;
}

// A message would take a second copy of the elements.
std::string toTensorProto(const Tensor &tensor) {
  auto requireFits = [&](size_t size) {
    require(size <= INT32_MAX, "a tensor of shape ", tensor.shape(),
            " is beyond the 2 GiB that a protobuf holds; split it");
  };
  proto::TensorShape shape;
  for (int64_t size : tensor.shape())
    if (proto::TensorShape::Dim *dim = shape.add_dim(); size != 0)
      dim->set_size(size);
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  writer.add_enum(proto::Tensor::kDtypeFieldNumber,
                  tensorFlowCodeOf(tensor.dtype()));
  writer.add_message(proto::Tensor::kTensorShapeFieldNumber,
                     shape.SerializeAsString());
  auto add = [&](int field, std::string_view value) {
    requireFits(bytes.size() + value.size());
    writer.add_bytes(field, value.data(), value.size());
  };
  if (tensor.dtype() == DType::String)
    for (const std::string &string : tensor.strings())
      add(proto::Tensor::kStringValFieldNumber, string);
  else if (tensor.size() > 0)
    add(proto::Tensor::kTensorContentFieldNumber, tensor.bytes());
  return bytes;
}

} // namespace statelift::host
