// The guards of a compile, as conditions that a user can read.
#pragma once

#include "Dialect/StableHLO/Ops.h"

namespace statelift {

/// A comparison that the open sizes of a call must pass.
struct SizeCondition {
  /// If set, it is this open size that is compared, and `size` is unused. No
  /// formula stands for an open size once a guard has replaced it.
  std::optional<size_t> openSize;
  Size size;
  hlo::Direction direction;
  Size bound;

  /// Whether it only says that an open size is not zero.
  bool isNonEmpty = false;

  /// Spells it, as in "y.shape[0] == x.shape[0]".
  std::string toString(ArrayRef<std::string> names) const;
};

/// Returns the guards of the thread's space, whose open sizes must have been
/// added before any formula was made. Those that only keep a tensor within our
/// limits are left out.
std::vector<SizeCondition> sizeConditions();

} // namespace statelift
