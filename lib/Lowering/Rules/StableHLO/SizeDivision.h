// StableHLO's division truncates. So JAX writes `//` and `%` of sizes as a
// select, which mends the result if the signs differ and there is a remainder.
// To decide that select would take a guard on the remainder, and so a compile
// for each parity of a size in each strided layer. It becomes a formula
// instead.
#pragma once

#include "Lowering/Builder/Builder.h"

namespace statelift::lowering::stablehlo {

/// Returns the value of a scalar that is a constant integer or an open size.
std::optional<Size> sizeIn(Value value);
/// Returns the sign of a size as a formula.
Size signOfSize(Size size);

struct SizeDivision {
  /// Returns none unless both are sizes, and the divisor is surely positive.
  static std::optional<SizeDivision> of(const Expr &a, const Expr &b);

  /// Returns the result of a select that mends this division, or else null.
  Expr mend(const Expr &condition, const Expr &mended, const Expr &plain) const;

  Size dividend, divisor;
};

} // namespace statelift::lowering::stablehlo
