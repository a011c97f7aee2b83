// A library's own `new`, which the program around it does not see. Within a
// call it takes from the handle's heap, so kernels may set themselves up lazily
// and have containers, and still never reach malloc.
//
// Its `delete` takes only what this `new` has given. So the runtime must not
// exchange containers with code in the shared C++ library.

#include "Standalone/Loan.h"

#include <new>

namespace {

using statelift::standalone::Heap;
using statelift::standalone::Loan;

void *tryToAllocate(size_t bytes, std::align_val_t alignment = {}) {
  Loan *loan = Loan::current();
  return Heap::allocate(loan ? loan->heap : nullptr, bytes,
                        static_cast<size_t>(alignment));
}

void *allocate(size_t bytes, std::align_val_t alignment = {}) {
  if (void *memory = tryToAllocate(bytes, alignment))
    return memory;
  throw std::bad_alloc();
}

} // namespace

using std::align_val_t;

void *operator new(size_t bytes) { return allocate(bytes); }
void *operator new[](size_t bytes) { return allocate(bytes); }
void *operator new(size_t bytes, align_val_t to) { return allocate(bytes, to); }
void *operator new[](size_t bytes, align_val_t to) {
  return allocate(bytes, to);
}
void *operator new(size_t bytes, const std::nothrow_t &) noexcept {
  return tryToAllocate(bytes);
}

void operator delete(void *at) noexcept { Heap::release(at); }
void operator delete[](void *at) noexcept { Heap::release(at); }
void operator delete(void *at, size_t) noexcept { Heap::release(at); }
void operator delete[](void *at, size_t) noexcept { Heap::release(at); }
void operator delete(void *at, align_val_t) noexcept { Heap::release(at); }
void operator delete[](void *at, align_val_t) noexcept { Heap::release(at); }
void operator delete(void *at, size_t, align_val_t) noexcept {
  Heap::release(at);
}
void operator delete[](void *at, size_t, align_val_t) noexcept {
  Heap::release(at);
}
