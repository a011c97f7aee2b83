#include "Exec/Executable.h"

#include "Base/FloatMode.h"
#include "Exec/ThreadTrials.h"
#include "Exec/Walker.h"

#include <algorithm>
#include <list>

namespace statelift::exec {

/// The listing, and a walker for each call that has run at the same time as
/// others.
class Executable::Walkers {
public:
  struct Entry {
    explicit Entry(const Listing &listing) : walker(listing) {}

    Walker walker;
    ThreadTrials trials;
  };

  /// Gives one call a walker and an arena of its own.
  class Lease {
  public:
    Lease(Walkers &pool, Arenas &arenas, std::span<const int64_t> openSizes)
        : pool(pool), arenas(arenas) {
      if (std::scoped_lock lock(pool.mutex); !pool.idle.empty())
        held.splice(held.end(), pool.idle, pool.idle.begin());
      if (held.empty())
        held.emplace_back(pool.listing);
      // The times of calls of different sizes cannot be compared.
      if (entry().walker.bind(openSizes))
        entry().trials = {};
      arena = arenas.take(entry().walker.arenaBytes());
    }
    Lease(const Lease &) = delete;

    ~Lease() {
      arenas.giveBack(std::move(arena));
      held.front().walker.freeUncachedResults();
      std::scoped_lock lock(pool.mutex);
      pool.idle.splice(pool.idle.begin(), held);
    }

    Entry &entry() { return held.front(); }
    std::byte *arenaStart() const { return arena.data(); }

  private:
    Walkers &pool;
    Arenas &arenas;
    /// A list, since moving its one node back and forth cannot fail.
    std::list<Entry> held;
    Tensor arena;
  };

  explicit Walkers(Listing listing) : listing(std::move(listing)) {}

private:
  const Listing listing;
  std::mutex mutex;
  std::list<Entry> idle;
};

Executable::Executable(Listing listing)
    : hasSaves(std::ranges::any_of(listing.libraryCalls, [](const auto &call) {
        return std::holds_alternative<SaveAll>(call) ||
               std::holds_alternative<SaveWindows>(call);
      })) {
  walkers = std::make_unique<Walkers>(std::move(listing));
}

Executable::Executable(Executable &&) noexcept = default;
Executable &Executable::operator=(Executable &&) noexcept = default;
Executable::~Executable() = default;

void Executable::run(std::span<void *const> addresses, Arenas &arenas,
                     const CallOptions &options) const {
  using Clock = std::chrono::steady_clock;
  Walkers::Lease lease(*walkers, arenas, options.openSizes);
  auto &[walker, trials] = lease.entry();
  ScopedFloatMode mode(FloatMode::flushing());
  if (options.threads <= 1)
    return walker.run(addresses, lease.arenaStart(), options);

  CallOptions chosen = options;
  if (trials.nextRunsAlone())
    chosen.threads = 1;
  Clock::time_point start = Clock::now();
  walker.run(addresses, lease.arenaStart(), chosen);
  trials.record(Clock::now() - start);
}

bool Executable::savesArguments() const { return hasSaves; }

} // namespace statelift::exec
