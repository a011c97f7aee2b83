// The library's own `new`, which no other code sees. A model decides how large
// most of our containers grow, and this bounds them all in one place. It throws
// Error, which then gains the name of the node as any other does.

#include "Base/Memory.h"

#include <new>

// The form that does not throw is still the process's, as `delete` is.
void *operator new(size_t size) {
  void *memory = statelift::hasMemoryFor(size)
                     ? operator new(size, std::nothrow)
                     : nullptr;
  if (!memory)
    statelift::failForMemory();
  return memory;
}
