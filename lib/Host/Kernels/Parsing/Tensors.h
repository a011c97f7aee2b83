// Tensors as the bytes of TensorFlow's TensorProto.
#pragma once

#include "statelift/Tensor.h"

namespace statelift::host {

// The library exports these two for the server.

/// Returns the dtype's number in TensorFlow's DataType.
STATELIFT_API int tensorFlowCodeOf(DType dtype);
/// Throws Error unless the bytes hold a tensor of this dtype.
STATELIFT_API Tensor fromTensorProto(const std::string &bytes, DType dtype);

/// Gives the same bytes as TensorFlow does.
std::string toTensorProto(const Tensor &tensor);

} // namespace statelift::host
