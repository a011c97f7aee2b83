// Running out of memory as an Error, and before the system ends the process.
#pragma once

#include "Base/Fail.h"

#include <span>

namespace statelift {

/// Whether that many more bytes can be filled. The system grants more than it
/// has, so that an allocation succeeds does not show it.
bool hasMemoryFor(uint64_t bytes);

/// Throws Error unless there is memory for `count` items of `size` bytes.
template <typename... Parts>
void requireMemory(uint64_t count, uint64_t size, const Parts &...what) {
  uint64_t bytes = 0;
  require(!__builtin_mul_overflow(count, size, &bytes) && hasMemoryFor(bytes),
          ErrorKind::OutOfMemory, "there is not enough memory for ", what...,
          "; use a smaller model or smaller inputs");
}

/// For memory that is about to be filled, which takes half as long in huge
/// pages.
void preferHugePages(std::span<std::byte> memory);

/// Throws an Error that takes no memory to make.
[[noreturn]] void failForMemory();

/// The exception as an Error. A failed allocation is OutOfMemory.
Error toError(const std::exception &exception);

/// Gives what `work` gives, and turns any exception into an Error. It is for
/// the shared libraries, such as protobuf, which have the process's `new`.
template <typename Work>
decltype(auto) throwingOnlyErrors(Work &&work) {
  try {
    return work();
  } catch (const Error &) {
    throw;
  } catch (const std::exception &exception) {
    throw toError(exception);
  }
}

} // namespace statelift
