#pragma once

#include "Lowering/Builder/Builder.h"
#include "Sizes/SizeProgramBuilder.h"

namespace statelift {

/// Emits the arithmetic that computes sizes of the thread's space in a call. It
/// only adds, subtracts, multiplies, divides and takes extremes. XLA's
/// refinement folds those, and IREE does them on the host, where it needs a
/// kernel's sizes.
class SizeValues {
public:
  /// `openSizes` has an int64 scalar for each open size. All ops are emitted
  /// just before `place`.
  SizeValues(lowering::Emitter &emit, Operation *place,
             lowering::Exprs openSizes)
      : emit(emit), place(place), registers(std::move(openSizes)),
        numOpen(registers.size()) {}

  /// Both return int64s.
  lowering::Expr scalar(Size size);
  Value vector(const Sizes &sizes);

private:
  lowering::Expr emitStep(const SizeProgram::Step &step);

  lowering::Emitter &emit;
  Operation *place;
  SizeProgramBuilder builder;
  lowering::Exprs registers;
  size_t numOpen;
  std::map<SmallVector<int64_t>, Value> vectors;
};

} // namespace statelift
