// Versions and results, which do not depend on where a cache keeps its entries.

#include "Exec/DerivedCache.h"

#include <algorithm>

namespace statelift::exec {

uint64_t DerivedValues::assignVersion() {
  static constinit std::atomic<uint64_t> last = 0;
  uint64_t none = 0;
  stamp.compare_exchange_strong(none, ++last);
  return stamp;
}

DerivedResults allocateResults(std::span<const int64_t> bytes) {
  DerivedResults results(bytes.size());
  for (size_t i = 0; i < bytes.size(); ++i)
    results[i].storage = Tensor(DType::UInt8, {bytes[i]});
  return results;
}

bool DerivedSlot::isCurrent(std::span<const DerivedSource> sources) const {
  return results &&
         std::ranges::equal(
             sources, versions, [](DerivedSource source, uint64_t version) {
               return source.derived && source.derived->version() == version;
             });
}

} // namespace statelift::exec
