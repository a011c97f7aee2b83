// Tensors as the bytes of TensorFlow's TensorProto.
#pragma once

#include "statelift/Tensor.h"

namespace statelift::host {

/// Throws Error unless the bytes hold a tensor of this dtype.
Tensor fromTensorProto(const std::string &bytes, DType dtype);
/// Gives the same bytes as TensorFlow does.
std::string toTensorProto(const Tensor &tensor);

} // namespace statelift::host
