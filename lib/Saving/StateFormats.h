// Stores tensors of any dtype in a .safetensors or .npz file, as docs/state.md
// describes. Every function throws Error.
#pragma once

#include "statelift/TensorIO.h"

namespace statelift {

enum class StateFormat : uint8_t { Safetensors, Npz };

/// Returns the format that the file's extension names.
StateFormat stateFormatOf(const std::filesystem::path &file);

void writeStateFile(const std::filesystem::path &file, NamedTensors tensors);
/// Checks the key and shape of a compressed array before it is unpacked, and
/// throws to refuse it.
using Screen = std::function<void(const std::string &key, const Shape &)>;
/// A complex128 tensor in a .safetensors file comes back as pairs of float64:
/// see `joinComplexPairs`.
NamedTensors readStateFile(const std::filesystem::path &file,
                           const Screen &screen);

/// Returns the complex128 tensor that is stored as these pairs of float64, or
/// null if `stored` has another dtype or shape.
Tensor joinComplexPairs(const Tensor &stored);

} // namespace statelift
