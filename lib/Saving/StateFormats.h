// Any tensors in a .safetensors or .npz file, as docs/state.md describes. Every
// function throws Error.
#pragma once

#include "statelift/TensorIO.h"

namespace statelift {

enum class StateFormat : uint8_t { Safetensors, Npz };

/// By the file's extension.
StateFormat stateFormatOf(const std::filesystem::path &file);

void writeStateFile(const std::filesystem::path &file, NamedTensors tensors);
/// Sees each compressed array before it is unpacked, and may throw.
using Screen = std::function<void(const std::string &key, const Shape &)>;
/// complex128 stays as safetensors holds it: see `joinComplexPairs`.
NamedTensors readStateFile(const std::filesystem::path &file,
                           const Screen &screen);

/// The complex128 tensor that `stored` stands for, or null if it cannot be one.
Tensor joinComplexPairs(const Tensor &stored);

} // namespace statelift
