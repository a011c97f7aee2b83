#pragma once

#include "Base/Machine.h"

namespace statelift::exec {

/// Returns the size of a core's second-level cache, or a usual one if the
/// system does not say. No choice that decides rounding may depend on it.
inline int64_t secondLevelBytes() {
  constexpr uint64_t kUsualBytes = 1 << 20;
  static const auto bytes =
      static_cast<int64_t>(secondLevelCacheBytes().value_or(kUsualBytes));
  return bytes;
}

} // namespace statelift::exec
