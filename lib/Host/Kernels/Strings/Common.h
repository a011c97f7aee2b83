// What the files of string kernels share.
#pragma once

#include "Host/Kernels/Kernel.h"

namespace statelift::host {

void addCsvKernels(KernelTable &ops);
void addEncodingKernels(KernelTable &ops);
void addHashKernels(KernelTable &ops);
void addJoinKernels(KernelTable &ops);
void addNumberKernels(KernelTable &ops);
void addSplitKernels(KernelTable &ops);
void addUnicodeKernels(KernelTable &ops);

inline constexpr StringLiteral kWhitespace = " \t\n\v\f\r";

/// Maps each string of the first input to a string, or to a number of `dtype`.
template <typename Function>
Data mapStrings(KernelCall &c, DType dtype, Function function) {
  Tensor result(dtype, c[0].shape());
  for (auto [index, string] : llvm::enumerate(c.strings(0))) {
    auto value = function(string);
    if constexpr (std::is_integral_v<decltype(value)>)
      result.set(index, static_cast<int64_t>(value));
    else
      result.strings()[index] = std::move(value);
  }
  return {result};
}

/// Returns the offset of each element of an array with these strides, in
/// row-major order.
Shape offsetsOf(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides);
std::optional<Shape> broadcastShape(const Shape &a, const Shape &b);
/// For each element of `to`, the element of `from` that is broadcast to it.
Shape broadcastOffsets(const Shape &from, const Shape &to);

/// The start of a string, in quotes, for a message.
std::string excerpt(StringRef string);

/// Parses a number of the tensor's dtype into the element at `index`. Throws
/// Error if the string is not one.
void parseNumber(StringRef string, Tensor &into, int64_t index);

} // namespace statelift::host
