#include "Exec/Executable.h"

#include "Base/FloatMode.h"
#include "Exec/ThreadTrials.h"
#include "Exec/Walker.h"

namespace statelift::exec {

/// The listing, and a walker for each call that has run at the same time as
/// others.
struct Executable::Walkers {
  struct Entry {
    explicit Entry(const Listing &listing) : walker(listing) {}

    Walker walker;
    ThreadTrials trials;
  };

  /// Gives one call a walker of its own.
  struct Lease : Pool<Entry>::Lease {
    explicit Lease(Walkers &walkers)
        : Pool<Entry>::Lease(walkers.pool, walkers.listing) {}
    ~Lease() { (*this)->walker.freeUncachedResults(); }
  };

  const Listing listing;
  Pool<Entry> pool;
};

Executable::Executable(Listing listing)
    : walkers(std::make_unique<Walkers>(std::move(listing))) {}

Executable::Executable(Executable &&) noexcept = default;
Executable &Executable::operator=(Executable &&) noexcept = default;
Executable::~Executable() = default;

void Executable::run(std::span<void *const> addresses, Arenas &arenas,
                     const CallOptions &options) const {
  Walkers::Lease lease(*walkers);
  auto &[walker, trials] = *lease;
  // The times of calls of different sizes cannot be compared.
  if (walker.bind(options.openSizes))
    trials = {};
  Arenas::Lease arena(arenas);
  std::byte *memory = arena->reserve(walker.arenaBytes());
  ScopedFloatMode mode(FloatMode::flushing());
  if (Walker::Failed failed = trials.run(options, [&](auto &chosen) {
        return walker.run(addresses, memory, chosen);
      }))
    walker.failCheck(*failed);
}

} // namespace statelift::exec
