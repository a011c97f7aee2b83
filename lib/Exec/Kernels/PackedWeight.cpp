#include "Exec/Kernels/PackedWeight.h"

#include "Base/Memory.h"

namespace statelift::exec {

const std::byte *PackedWeight::get(DerivedSource weight, uint64_t callId,
                                   FunctionRef<void(std::byte *)> pack) {
  auto compute = [&](DerivedResults &results) {
    Tensor &packed = results[0].storage;
    preferHugePages({packed.data(), packed.byteSize()});
    pack(packed.data());
  };
  try {
    DerivedResults *packed = slot.get({&weight, 1}, compute, callId);
    return packed ? packed->front().storage.data() : nullptr;
  } catch (const Error &) {
    // Memory has run out, and the kernel can do without the copy.
    return nullptr;
  }
}

} // namespace statelift::exec
