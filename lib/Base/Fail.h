// Building messages, and throwing them as errors.
#pragma once

#include "statelift/DType.h"
#include "statelift/Error.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <filesystem>
#include <string>

namespace statelift {
namespace detail {

template <typename T>
void append(llvm::raw_ostream &os, const T &part) {
  if constexpr (std::is_same_v<T, DType>) {
    os << nameOf(part);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    os << '\'' << part.native() << '\'';
  } else if constexpr (requires {
                         part.front() + llvm::ArrayRef<int64_t>(part)[0];
                       }) {
    os << '[';
    llvm::interleaveComma(part, os);
    os << ']';
  } else {
    os << part;
  }
}

} // namespace detail

/// Joins the parts. Dtypes appear by name, shapes in brackets, paths in quotes.
template <typename... Parts>
std::string text(const Parts &...parts) {
  std::string result;
  llvm::raw_string_ostream os(result);
  (detail::append(os, parts), ...);
  return result;
}

/// The names in quotes with commas between them, or "none".
template <typename Names>
std::string quotedList(const Names &names) {
  std::string result;
  for (const auto &name : names)
    result += text(result.empty() ? "'" : ", '", name, "'");
  return result.empty() ? "none" : result;
}

template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  throw Error(text(parts...));
}

template <typename... Parts>
void require(bool condition, const Parts &...otherwise) {
  if (!condition)
    fail(otherwise...);
}

} // namespace statelift
