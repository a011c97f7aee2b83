// Reports a lack of memory as an Error, before the system kills the process.
#pragma once

#include "Base/Fail.h"

#include <span>

namespace statelift {

/// Returns whether that many more bytes can be filled. A successful allocation
/// does not prove it, since the system grants more memory than it has.
bool hasMemoryFor(uint64_t bytes);

/// Throws Error unless there is memory for `count` items of `size` bytes.
template <typename... Parts>
void requireMemory(uint64_t count, uint64_t size, const Parts &...what) {
  uint64_t bytes = 0;
  require(!__builtin_mul_overflow(count, size, &bytes) && hasMemoryFor(bytes),
          ErrorKind::OutOfMemory, "there is not enough memory for ", what...,
          "; use a smaller model or smaller inputs");
}

/// Asks for huge pages behind memory that is about to be filled, which then
/// takes half as long.
void preferHugePages(std::span<std::byte> memory);

/// Throws an Error that takes no memory to make.
[[noreturn]] void failForMemory();

/// Converts an exception to an Error. A failed allocation is OutOfMemory.
Error toError(const std::exception &exception);

/// Returns the result of `work`, and rethrows any exception as an Error. It is
/// for calls into shared libraries, such as protobuf, whose `new` is the
/// process's and throws std::bad_alloc.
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
