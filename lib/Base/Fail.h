// Throwing errors. The kind is BadInput unless one is named.
#pragma once

#include "Base/Text.h"
#include "statelift/Error.h"

namespace statelift {

template <typename... Parts>
[[noreturn]] void fail(ErrorKind kind, const Parts &...parts) {
  throw Error(text(parts...), kind);
}

template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  fail(ErrorKind::BadInput, parts...);
}

/// `otherwise` is as for `fail`, and may start with a kind.
template <typename... Parts>
void require(bool condition, const Parts &...otherwise) {
  if (!condition)
    fail(otherwise...);
}

/// Throws an error of the same kind as `cause`, with `context` ahead of its
/// message.
template <typename... Parts>
[[noreturn]] void failWithin(const Error &cause, const Parts &...context) {
  fail(cause.kind(), context..., cause.what());
}

/// Gives what `work` gives, and rethrows its BadInput errors as `kind`. What is
/// bad input to a parser is a damaged file to the user who named the file.
template <typename Work>
decltype(auto) withBadInputAs(ErrorKind kind, Work &&work) {
  try {
    return work();
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::BadInput)
      throw;
    fail(kind, error.what());
  }
}

} // namespace statelift
