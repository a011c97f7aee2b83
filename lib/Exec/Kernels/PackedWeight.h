#pragma once

#include "Exec/DerivedCache.h"

namespace statelift::exec {

/// The cached copy of a weight, in the order in which a kernel reads it.
class PackedWeight {
public:
  /// Equal `layout`s must pack a weight into equal bytes.
  PackedWeight(std::string_view layout, int64_t bytes,
               DeriveOn when = DeriveOn::Reuse)
      : slot(layout, {bytes}, when) {}

  /// Returns the copy, which `pack` makes if it is new. Returns null if there
  /// is none, and the kernel must read the weight itself.
  const std::byte *get(DerivedSource weight, uint64_t callId,
                       FunctionRef<void(std::byte *)> pack);

private:
  DerivedSlot slot;
};

} // namespace statelift::exec
