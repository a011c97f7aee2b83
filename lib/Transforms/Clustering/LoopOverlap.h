// Which ops of a host loop's body must stay apart for its trips to overlap.
#pragma once

#include "Analysis/Effects.h"

namespace statelift {

struct TripOp {
  Operation *op;
  bool isHost;
  /// The ops of the same trip that it follows, or must be compiled with.
  SmallVector<size_t> needs;

  /// The loop needs it to decide whether to make another trip.
  bool steers = false;
  /// Ops in different lanes share no cluster. None needs one in a later lane.
  size_t lane = SIZE_MAX;
};

/// Sets `steers` and `lane` for the ops of `body`.
void findTripRoles(Block &body, ArrayRef<TripOp *> ops,
                   const EffectAnalysis &effects);

} // namespace statelift
