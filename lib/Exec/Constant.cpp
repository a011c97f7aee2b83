#include "Exec/Constant.h"

#include "Base/ProcessForks.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

namespace statelift::exec {

std::shared_ptr<Constant> internConstant(std::string_view bytes) {
  struct Table {
    std::mutex mutex;
    std::unordered_multimap<size_t, std::weak_ptr<Constant>> byHash;
    /// Expired entries are removed whenever the table reaches this size.
    size_t sweepAt = 0;
  };
  size_t hash = std::hash<std::string_view>()(bytes);

  ForkBarrier barrier;
  // It is never destroyed, since threads may outlast the static destructors.
  static auto &[mutex, byHash, sweepAt] = *new Table;
  std::scoped_lock lock(mutex);
  for (auto [entry, end] = byHash.equal_range(hash); entry != end; ++entry)
    if (auto known = entry->second.lock();
        known && known->storage.bytes() == bytes)
      return known;
  if (byHash.size() >= sweepAt) {
    std::erase_if(byHash, [](auto &entry) { return entry.second.expired(); });
    sweepAt = 2 * byHash.size();
  }
  auto constant = std::make_shared<Constant>();
  constant->storage = Tensor(DType::UInt8, {std::ssize(bytes)});
  std::ranges::copy(std::as_bytes(std::span(bytes)), constant->storage.data());
  byHash.emplace(hash, constant);
  return constant;
}

} // namespace statelift::exec
