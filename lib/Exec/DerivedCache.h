// The cache of values that are computed from unchanging sources: unwritten
// variables, constants, and other derived values.
//
// An entry's key is the list of its sources. The first of them is its recipe,
// an interned constant that describes the computation, so equal computations
// share an entry across shapes, signatures and forks. An entry is linked into
// the DerivedValues of each source, and is freed as soon as any of them is
// overwritten or destroyed. Nothing else frees it, so a call that holds all its
// sources may use it without a lock or a reference count.
//
// No thread ever waits for another's computation. One that finds an entry still
// being computed is told that it is not cached, and does without.
#pragma once

#include "Base/FunctionRef.h"
#include "Exec/Constant.h"

namespace statelift::exec {

/// The results of one derivation.
using DerivedResults = std::vector<Constant>;

/// Allocates a result of each size, and leaves it uninitialized.
DerivedResults allocateResults(std::span<const int64_t> bytes);

/// A value that others are derived from.
struct DerivedSource {
  /// Null if the value may change, so that nothing can be cached for it.
  DerivedValues *derived = nullptr;
  int64_t bytes = 0;
};

/// When a derived value is first computed.
enum class DeriveOn : uint8_t {
  FirstUse,
  /// When a later call needs it too, or the same instruction again. It is for
  /// an optional value such as a packed weight, which would delay the first
  /// result, and is wasted on a source that changes after each call.
  Reuse
};

/// The place where one instruction looks up its derived results. It remembers
/// the last ones, so that a steady call only compares versions. One thread at a
/// time may use a slot.
class DerivedSlot {
public:
  /// Equal `recipe`s must compute equal results from equal sources.
  DerivedSlot(std::string_view recipe, std::vector<int64_t> resultBytes,
              DeriveOn when);

  /// Returns the cached results for `sources`, after having `compute` fill them
  /// in if they are new. Returns null if they are not cached and are not to be:
  /// a source may change, another thread is computing them, it is too early, or
  /// the sources have used up their budget of memory. If `compute` or an
  /// allocation throws, the cache stays as it was. `callId` tells calls
  /// apart, and matters only for DeriveOn::Reuse.
  DerivedResults *get(std::span<const DerivedSource> sources,
                      FunctionRef<void(DerivedResults &)> compute,
                      uint64_t callId = 0);

private:
  bool isCurrent(std::span<const DerivedSource> sources) const;

  std::shared_ptr<Constant> recipe;
  std::vector<int64_t> resultBytes;
  DeriveOn when;
  /// The last results, which are alive for as long as the sources have these
  /// versions.
  DerivedResults *results = nullptr;
  std::vector<uint64_t> versions;
};

} // namespace statelift::exec
