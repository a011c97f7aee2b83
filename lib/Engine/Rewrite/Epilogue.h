#pragma once

#include "Dialect/Library/Ops.h"
#include "Exec/Kernels/Epilogue.h"
#include "Sizes/SizeSpace.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::engine {

using exec::EpilogueStep;

/// The steps that follow the sums of a library.contract or a library.convolve.
struct Epilogue {
  static Epilogue of(auto op) {
    return {SizeSpace::decode(static_cast<int64_t>(op.getChannels())),
            parseSteps(op.getSteps(), op.getBounds()), op.getExtras()};
  }

  /// These are the op's attributes.
  ArrayAttr stepNames(Builder &builder) const;
  SmallVector<double> bounds() const;

  /// The result's channels repeat with this period.
  Size channels;
  std::vector<EpilogueStep> steps;
  /// The operands of the steps.
  SmallVector<Value> extras;

private:
  static std::vector<EpilogueStep> parseSteps(ArrayAttr names,
                                              ArrayRef<double> bounds);
};

} // namespace statelift::engine
