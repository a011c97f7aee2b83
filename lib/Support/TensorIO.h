// Tensors in files and on command lines. Every function throws Error.
#pragma once

#include "Support/Tensor.h"

#include <filesystem>
#include <map>

namespace statelift {

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

STATELIFT_API Tensor readNpy(const std::filesystem::path &path);
STATELIFT_API NamedTensors readNpz(const std::filesystem::path &path);
/// bfloat16, which the format lacks, is written as float32.
STATELIFT_API void writeNpz(const std::filesystem::path &path,
                            const NamedTensors &tensors);

/// complex128 is written as float64 pairs, and strings are left out.
void writeSafetensors(const std::filesystem::path &path,
                      const NamedTensors &tensors);

/// Reads a JSON number, boolean, string or nested list of them.
STATELIFT_API Tensor parseTensor(std::string_view json);
/// Nested lists, with the middle of long ones left out.
STATELIFT_API std::string formatTensor(const Tensor &tensor);

} // namespace statelift
