#pragma once

#include "Exec/Kernels/Epilogue.h"
#include "Exec/Kernels/LibraryKernel.h"
#include "Exec/Kernels/Nest.h"
#include "Exec/Kernels/Widening.h"

namespace statelift::exec {

/// A product or a convolution, with the elementwise steps and the padding after
/// it. Its operands are the two factors, those of the widening, and those of
/// the epilogue's steps.
struct Contraction {
  /// Float32 or Float64.
  DType dtype;
  DType rhsDType = dtype;
  Widening widening = Widening::Cast;
  /// Each nest writes its own elements of the result.
  std::vector<Nest> nests;
  Epilogue epilogue;
  /// The result's shape, with its padding.
  Shape shape;
  /// The zeros before and after each dimension. Both are empty for no padding.
  Shape low, high;
  /// Whether the packed form of a weight is cached. It is not where each size
  /// would have its own.
  bool keepsPackedRhs = true;
  /// Whether the right operand is the same from call to call.
  bool hasWeight = false;
};

/// Another kernel may run a contraction of one matrix and no padding a part at
/// a time, on arrays of its own.
class ContractionKernel : public LibraryKernel {
public:
  /// Takes the operands of `call` for the parts that follow.
  virtual void prepare(const KernelCall &call) = 0;
  /// Threads may run parts at once. `lhs` and `out` are where the whole arrays
  /// would start. The columns must start at a multiple of `panelWidth`.
  virtual void runPart(const void *lhs, void *out, Range rows,
                       Range columns) const = 0;
  virtual int64_t panelWidth() const = 0;
};

std::unique_ptr<ContractionKernel> makeKernel(const Contraction &contraction);

} // namespace statelift::exec
