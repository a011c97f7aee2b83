#include "Exec/Arenas.h"

#include "Base/Memory.h"

namespace statelift::exec {

std::byte *Arena::reserve(int64_t bytes) {
  if (memory && memory.size() >= bytes)
    return memory.data();
  // Sizes that creep upwards would otherwise get new pages at every call. The
  // pages that no call touches cost nothing.
  int64_t roomy = memory.size() + memory.size() / 4;
  // The old memory is freed first, so that the two are never held together.
  memory = {};
  if (roomy > bytes && hasMemoryFor(2 * roomy))
    bytes = roomy;
  else
    requireMemory(bytes, 1, "the ", bytes, " bytes of its intermediate values");
  memory = Tensor(DType::UInt8, {bytes});
  return memory.data();
}

} // namespace statelift::exec
