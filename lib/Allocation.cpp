// The library's own `new`, which no other code sees. A model decides how large
// most of our containers grow, and this bounds them all in one place. It throws
// Error, which then gains the name of the node as any other does.

#include "Base/Memory.h"
#include "llvm/Support/ErrorHandling.h"

#include <new>

// By default LLVM ends the process when its own allocations fail. The handler
// affects no other library, since this copy of LLVM is private.
[[gnu::constructor]] static void throwWhenLlvmLacksMemory() {
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { statelift::failForMemory(); });
}

// The form that does not throw is still the process's, as `delete` is.
void *operator new(size_t size) {
  void *memory = statelift::hasMemoryFor(size)
                     ? operator new(size, std::nothrow)
                     : nullptr;
  if (!memory)
    statelift::failForMemory();
  return memory;
}
