// What the engine can tell of a loop that counts from zero.
#pragma once

#include "Dialect/StableHLO/Ops.h"

namespace statelift::engine {

inline Operation &yieldOf(hlo::WhileOp loop) {
  return loop.getBody().front().back();
}

/// Returns the number of iterations, if it is known. Less than zero means none.
std::optional<Size> tripsOf(hlo::WhileOp loop);

/// Whether `row` counts through at least `rows` iterations of the loop.
bool visitsAllRows(Value row, Size rows, hlo::WhileOp loop);

} // namespace statelift::engine
