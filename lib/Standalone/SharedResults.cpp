#include "Standalone/SharedResults.h"

#include <algorithm>
#include <utility>

namespace statelift::exec {

/// DerivedValues lets a class of this name set its version.
class DerivedCache {
public:
  static void addToVersion(DerivedValues &value, uint64_t bits) {
    value.stamp = value.version() | bits;
  }
};

} // namespace statelift::exec

namespace statelift::standalone {
namespace {

/// No count of versions reaches this bit.
constexpr uint64_t kUnchanging = uint64_t{1} << 63;

} // namespace

struct SharedResults::Entry {
  enum class State : uint8_t { Absent, Computing, Ready };

  exec::DerivedResults *resultsIfReady() {
    return state == State::Ready ? &results : nullptr;
  }

  std::string recipe;
  std::vector<uint64_t> versions;
  exec::DerivedResults results;
  std::atomic<State> state = State::Absent;
  Entry *next = nullptr;
};

SharedResults::~SharedResults() {
  for (Entry *entry = latest; entry;)
    delete std::exchange(entry, entry->next);
}

void SharedResults::markUnchanging(exec::DerivedValues &value) {
  exec::DerivedCache::addToVersion(value, kUnchanging);
}

bool SharedResults::isUnchanging(uint64_t version) {
  return (version & kUnchanging) != 0;
}

auto SharedResults::findFrom(Entry *first, Key key) -> Entry * {
  while (first && !(std::ranges::equal(first->versions, key.versions) &&
                    first->recipe == key.recipe))
    first = first->next;
  return first;
}

exec::DerivedResults *SharedResults::find(Key key) const {
  Entry *entry = findFrom(latest, key);
  return entry ? entry->resultsIfReady() : nullptr;
}

exec::DerivedResults *
SharedResults::get(Key key, std::span<const int64_t> resultBytes,
                   FunctionRef<void(exec::DerivedResults &)> compute,
                   Loan &loan) {
  std::unique_ptr<Entry> fresh;
  Entry *entry = nullptr;
  for (Entry *first = latest; !(entry = findFrom(first, key));) {
    if (!fresh) {
      // The entry outlives the handle, and so must not be in its heap.
      Loan lasting(&heap, loan.scratch, *this);
      fresh.reset(new Entry{std::string(key.recipe),
                            {key.versions.begin(), key.versions.end()},
                            exec::allocateResults(resultBytes)});
      for (exec::Constant &result : fresh->results)
        markUnchanging(result.derived);
    }
    fresh->next = first;
    if (latest.compare_exchange_strong(first, fresh.get()))
      first = fresh.release();
  }

  auto absent = Entry::State::Absent;
  if (entry->state.compare_exchange_strong(absent, Entry::State::Computing)) {
    try {
      compute(entry->results);
    } catch (...) {
      entry->state = Entry::State::Absent;
      throw;
    }
    entry->state = Entry::State::Ready;
  }
  return entry->resultsIfReady();
}

} // namespace statelift::standalone
