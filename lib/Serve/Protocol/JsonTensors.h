// Tensors as nested lists. Every function throws Error.
#pragma once

#include "Serve/Protocol/Json.h"
#include "Serve/Protocol/JsonWriter.h"
#include "statelift/Specs.h"

namespace statelift::serve {

/// Returns the value in the input's dtype.
Tensor readTensor(const Json &value, const TensorSpec &input);
/// Stacks the values along a new first dimension.
Tensor readRows(std::span<const Json *const> rows, const TensorSpec &input);

/// Writes the whole of an output, or one item of its first dimension.
void writeTensor(JsonWriter &json, std::string_view name, const Tensor &tensor,
                 std::optional<int64_t> row = std::nullopt);
/// Throws unless there is memory for the tensor's text.
void requireMemoryForText(const Tensor &tensor);

} // namespace statelift::serve
