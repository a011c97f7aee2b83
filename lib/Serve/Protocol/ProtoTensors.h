// Tensors in the API's protobuf messages.
#pragma once

#include "Serve/Protocol/serving.pb.h"
#include "statelift/Specs.h"

namespace statelift::serve {

serving::DataType toProto(DType dtype);
serving::TensorShape toProto(const std::optional<Shape> &shape);

/// Reads the serialized tensor of the input `name`. A list that is shorter than
/// its shape stands for one whose last value repeats, up to `maxBytes`. Throws
/// Error.
Tensor readTensor(std::string_view name, const std::string &bytes,
                  uint64_t maxBytes);
/// Fills the list of the tensor's dtype, such as `float_val`, which is where
/// TensorFlow Serving's clients look.
void writeTensor(const Tensor &tensor, serving::TensorValues &values);

} // namespace statelift::serve
