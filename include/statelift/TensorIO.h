// Tensors in files and on command lines. Every function throws Error.
#pragma once

#include "statelift/Tensor.h"

#include <filesystem>
#include <functional>
#include <map>

namespace statelift {

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

STATELIFT_API Tensor readNpy(const std::filesystem::path &path);
/// Says whether to read an array, before it is unpacked. It may throw.
using ArrayFilter = std::function<bool(const std::string &name, const Shape &)>;
STATELIFT_API NamedTensors readNpz(const std::filesystem::path &path,
                                   const ArrayFilter &isWanted = nullptr);
/// bfloat16, which the format lacks, is written as float32.
STATELIFT_API void writeNpz(const std::filesystem::path &path,
                            const NamedTensors &tensors);

/// The tensors have memory of their own, so the file may then be replaced.
STATELIFT_API NamedTensors readSafetensors(const std::filesystem::path &path);
/// complex128 is written as float64 pairs, and strings are left out.
STATELIFT_API void writeSafetensors(const std::filesystem::path &path,
                                    const NamedTensors &tensors);

/// Throws now what writing the file would throw later, short of a full disk.
STATELIFT_API void checkWritable(const std::filesystem::path &file);

/// Reads a number, a boolean, a quoted string or nested lists of them, as JSON,
/// Python or numpy spell them. The outermost list may do without brackets.
STATELIFT_API Tensor parseTensor(std::string_view source);
/// Nested lists, with the middle of long ones left out.
STATELIFT_API std::string formatTensor(const Tensor &tensor);

} // namespace statelift
