#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "Evaluator/SizeFolding.h"

namespace statelift::lowering {

/// Returns the size that `x` is a broadcast of, if it is one.
inline std::optional<Size> repeatedSize(Value x) {
  auto broadcast = x.getDefiningOp<hlo::BroadcastOp>();
  std::optional<Sizes> sizes =
      broadcast ? sizesIn(broadcast.getOperand()) : std::nullopt;
  return sizes && sizes->size() == 1 ? std::optional(sizes->front())
                                     : std::nullopt;
}

} // namespace statelift::lowering
