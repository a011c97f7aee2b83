#include "Exec/DerivedCache.h"

#include "Base/ProcessForks.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

namespace statelift::exec {

struct DerivedEntry {
  enum class State : uint8_t { Absent, Computing, Ready };

  std::vector<DerivedValues *> key;
  /// The share of its bytes that counts against each source in the key.
  std::vector<int64_t> charges;
  /// Who first asked for it. The slot is only compared, and may be gone.
  uint64_t firstCall;
  const DerivedSlot *firstSlot;
  State state = State::Absent;
  DerivedResults results;
  /// Chains the entries that are being freed, which must not allocate.
  DerivedEntry *nextToFree = nullptr;
};

namespace {

/// An entry's bytes are charged to its sources, in proportion to their sizes. A
/// source may be charged this many times its own size, and a little more. That
/// bounds the cache where each of many forks combines a shared weight with a
/// small variable of its own, and where each shape has another recipe.
constexpr int64_t kBudgetPerSourceByte = 4;
constexpr int64_t kBaseBudget = 64 << 10;
/// Roughly what an entry takes besides its results.
constexpr int64_t kEntryBytes = 512;

/// Guards the links and the states of all entries. It is held only briefly, and
/// a steady call does not take it.
class CacheLock {
  static constinit inline std::mutex mutex;
  ForkBarrier barrier;
  std::scoped_lock<std::mutex> lock{mutex};
};

} // namespace

/// The operations on the links between entries and their sources. Each needs
/// the CacheLock.
class DerivedCache {
public:
  static DerivedEntry *find(const std::vector<DerivedValues *> &key) {
    DerivedValues *leastUsed =
        std::ranges::min(key, {}, [](DerivedValues *source) {
          return source->entries ? source->entries->size() : 0;
        });
    if (!leastUsed->entries)
      return nullptr;
    auto found =
        std::ranges::find(*leastUsed->entries, key, &DerivedEntry::key);
    return found == leastUsed->entries->end() ? nullptr : *found;
  }

  /// Adds the entry `wanted`, or returns null if that would exceed one of the
  /// `budgets`, which are in the order of its key.
  static DerivedEntry *add(DerivedEntry wanted,
                           std::span<const int64_t> budgets) {
    for (size_t i = 0; i < budgets.size(); ++i)
      if (wanted.key[i]->chargedBytes + wanted.charges[i] > budgets[i])
        return nullptr;
    for (DerivedValues *source : wanted.key)
      if (!source->entries)
        source->entries =
            std::make_unique<std::unordered_set<DerivedEntry *>>();
    auto entry = std::make_unique<DerivedEntry>(std::move(wanted));
    for (size_t i = 0; i < budgets.size(); ++i)
      entry->key[i]->chargedBytes += entry->charges[i];
    try {
      for (DerivedValues *source : entry->key)
        source->entries->insert(entry.get());
    } catch (...) {
      unlink(*entry);
      throw;
    }
    return entry.release();
  }

  static void unlink(DerivedEntry &entry) noexcept {
    for (size_t i = 0; i < entry.key.size(); ++i) {
      entry.key[i]->chargedBytes -= entry.charges[i];
      entry.key[i]->entries->erase(&entry);
    }
  }
};

namespace {

using State = DerivedEntry::State;

/// Returns the entry and its state, which is Computing if the caller is now to
/// compute it. Returns null if the caller must do without.
std::pair<DerivedEntry *, State> findOrClaim(DerivedEntry wanted,
                                             std::span<const int64_t> budgets,
                                             DeriveOn when) {
  CacheLock lock;
  DerivedEntry *entry = DerivedCache::find(wanted.key);
  bool isReused = entry && (entry->firstCall != wanted.firstCall ||
                            entry->firstSlot == wanted.firstSlot);
  if (!entry)
    entry = DerivedCache::add(std::move(wanted), budgets);
  if (!entry || entry->state == State::Computing)
    return {};
  if (entry->state == State::Absent) {
    if (when == DeriveOn::Reuse && !isReused)
      return {};
    entry->state = State::Computing;
  }
  return {entry, entry->state};
}

void setState(DerivedEntry &entry, State state) {
  CacheLock lock;
  entry.state = state;
}

} // namespace

void DerivedValues::dropEntries() noexcept {
  DerivedEntry *dropped = nullptr;
  for (CacheLock lock; entries && !entries->empty();) {
    DerivedEntry *entry = *entries->begin();
    DerivedCache::unlink(*entry);
    entry->nextToFree = std::exchange(dropped, entry);
  }
  stamp.store(0, std::memory_order_relaxed);
  // The lock has been released, since results are sources in their turn.
  while (dropped)
    delete std::exchange(dropped, dropped->nextToFree);
}

DerivedSlot::DerivedSlot(std::string_view recipe,
                         std::vector<int64_t> resultBytes, DeriveOn when)
    : recipe(internConstant(recipe)), resultBytes(std::move(resultBytes)),
      when(when) {}

DerivedResults *DerivedSlot::get(std::span<const DerivedSource> sources,
                                 FunctionRef<void(DerivedResults &)> compute,
                                 uint64_t callId) {
  if (isCurrent(sources))
    return results;
  if (!std::ranges::all_of(sources, &DerivedSource::derived))
    return nullptr;

  results = nullptr;
  versions.clear();
  // Having a version is what makes a source drop its entries in the end.
  recipe->derived.version();
  DerivedEntry wanted{.key = {&recipe->derived},
                      .charges = {0},
                      .firstCall = callId,
                      .firstSlot = this};
  std::vector<int64_t> budgets{0};
  double sourceBytes = 1;
  for (DerivedSource source : sources)
    sourceBytes += source.bytes;
  double chargePerByte =
      std::reduce(resultBytes.begin(), resultBytes.end(), kEntryBytes) /
      sourceBytes;
  for (DerivedSource source : sources) {
    versions.push_back(source.derived->version());
    wanted.key.push_back(source.derived);
    wanted.charges.push_back(
        static_cast<int64_t>(chargePerByte * source.bytes));
    budgets.push_back(kBaseBudget + kBudgetPerSourceByte * source.bytes);
  }

  auto [entry, state] = findOrClaim(std::move(wanted), budgets, when);
  if (!entry)
    return nullptr;
  if (state == State::Computing) {
    try {
      DerivedResults fresh = allocateResults(resultBytes);
      compute(fresh);
      entry->results = std::move(fresh);
    } catch (...) {
      setState(*entry, State::Absent);
      throw;
    }
    setState(*entry, State::Ready);
  }
  return results = &entry->results;
}

} // namespace statelift::exec
