// Building messages from their parts.
#pragma once

#include "statelift/DType.h"

#include <concepts>
#include <filesystem>
#include <string>
#include <utility>

namespace statelift {

/// Says how `text` prints a type that it does not know. Text/Llvm.h defines
/// it for all that LLVM's streams can print.
template <typename T>
struct Printer;

namespace detail {

template <typename T>
void append(std::string &message, const T &part) {
  if constexpr (std::is_same_v<T, DType>) {
    message += nameOf(part);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    message.append("'").append(part.native()).append("'");
  } else if constexpr (std::is_same_v<T, char>) {
    message += part;
  } else if constexpr (std::is_convertible_v<const T &, std::string_view>) {
    message += std::string_view(part);
  } else if constexpr (std::is_integral_v<T>) {
    message += std::to_string(part);
  } else if constexpr (requires {
                         { *part.data() } -> std::same_as<const int64_t &>;
                       }) {
    const char *separator = "";
    message += '[';
    for (int64_t size : part)
      message.append(std::exchange(separator, ", "))
          .append(std::to_string(size));
    message += ']';
  } else {
    Printer<T>::append(message, part);
  }
}

} // namespace detail

/// Joins the parts. Dtypes appear by name, shapes in brackets, paths in quotes.
template <typename... Parts>
std::string text(const Parts &...parts) {
  std::string message;
  (detail::append(message, parts), ...);
  return message;
}

/// The names in quotes with commas between them, or "none".
template <typename Names>
std::string quotedList(const Names &names) {
  std::string result;
  for (const auto &name : names)
    result += text(result.empty() ? "'" : ", '", name, "'");
  return result.empty() ? "none" : result;
}

} // namespace statelift
