#include "Exec/Arenas.h"

#include "Base/Memory.h"

namespace statelift::exec {

Tensor Arenas::take(int64_t bytes) {
  std::scoped_lock lock(mutex);
  Tensor arena;
  if (!idle.empty()) {
    arena = std::move(idle.back());
    idle.pop_back();
  }
  if (!arena || arena.size() < bytes) {
    // The old arena is freed first, so that the two are never held together.
    arena = {};
    requireMemory(bytes, 1, "the ", bytes, " bytes of its intermediate values");
    idle.reserve(idle.size() + numTaken + 1);
    arena = Tensor(DType::UInt8, {bytes});
  }
  ++numTaken;
  return arena;
}

void Arenas::giveBack(Tensor arena) noexcept {
  std::scoped_lock lock(mutex);
  --numTaken;
  idle.push_back(std::move(arena));
}

} // namespace statelift::exec
