#pragma once

#include "Engine/Codegen/Lanes.h"
#include "Engine/Codegen/LoopOrder.h"

namespace statelift::engine {

/// What the code of a kernel learns only when it runs.
struct KernelInputs {
  /// The address of each buffer.
  SmallVector<Value> buffers;
  /// The free numbers of the kernel and its order, keyed by their fields'
  /// addresses.
  DenseMap<const Size *, Value> numbers;
  /// If set, the part of the outermost loop to run.
  Value begin;
  Value end;
};

/// Loads the free numbers from `array`, which has one for each of `fields`.
DenseMap<const Size *, Value> loadNumbers(LaneBuilder &builder, Value array,
                                          ArrayRef<const Size *> fields);

/// With `unroll` there are no loops, and so every address is a constant offset.
void emitKernel(LaneBuilder &builder, const Kernel &kernel,
                const LoopOrder &order, const KernelInputs &inputs,
                bool unroll);

} // namespace statelift::engine
