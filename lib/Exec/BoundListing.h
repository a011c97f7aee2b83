#pragma once

#include "Exec/Listing.h"

namespace statelift::exec {

/// A listing with the numbers of one call. If any of them are open it is a
/// copy, so that calls of different sizes can run at once.
class BoundListing {
public:
  /// The listing must outlive this.
  explicit BoundListing(const Listing &original);
  BoundListing(const BoundListing &) = delete;

  const Listing &get() const { return copy ? *copy : original; }

  /// Computes the open numbers, and writes each in its place. Throws
  /// FormulaOverflow.
  void bind(std::span<const int64_t> openSizes);

private:
  const Listing &original;
  std::optional<Listing> copy;
  /// Where each of the open numbers lies in the copy.
  std::vector<int64_t *> places;
  std::vector<int64_t> registers;
};

} // namespace statelift::exec
