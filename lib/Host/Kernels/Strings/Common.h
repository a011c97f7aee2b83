// What the files of string kernels share.
#pragma once

#include "Host/Kernels/Kernel.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift::host {

void addCsvKernels(KernelTable &ops);
void addEncodingKernels(KernelTable &ops);
void addHashKernels(KernelTable &ops);
void addJoinKernels(KernelTable &ops);
void addNumberKernels(KernelTable &ops);
void addSplitKernels(KernelTable &ops);
void addUnicodeKernels(KernelTable &ops);

/// As `StringRef::trim`, which would build a table of characters at each call.
inline StringRef trimWhitespace(StringRef string) {
  while (!string.empty() && llvm::isSpace(string.back()))
    string = string.drop_back();
  return string.drop_while(llvm::isSpace);
}

/// Sets an empty string to `count` parts, with `separator` between them.
template <typename PartAt>
void joinInto(std::string &joined, int64_t count, StringRef separator,
              PartAt partAt) {
  size_t size = std::max<int64_t>(count - 1, 0) * separator.size();
  for (int64_t i = 0; i < count; ++i)
    size += partAt(i).size();
  joined.reserve(size);
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0 && separator.size() == 1)
      joined += separator.front();
    else if (i > 0)
      joined += separator;
    joined += partAt(i);
  }
}

/// Maps each string of the first input to a string, a bool or an integer.
template <typename Function>
Data mapStrings(KernelCall &c, Function function) {
  using Value = std::invoke_result_t<Function, const std::string &>;
  using Element =
      std::conditional_t<std::is_integral_v<Value>, Value, std::string>;
  Tensor result(kDTypeOf<Element>, c[0].shape());
  for (auto [element, string] : llvm::zip(result.as<Element>(), c.strings(0))) {
    // Appending to an empty string is quicker than assigning to it.
    if constexpr (std::is_same_v<Value, StringRef>)
      element += function(string);
    else
      element = function(string);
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
