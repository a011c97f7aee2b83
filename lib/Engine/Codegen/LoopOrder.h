#pragma once

#include "Engine/Plan/Kernel.h"

namespace statelift::engine {

/// How a kernel's loops are nested, and how many iterations each takes at once.
/// Nothing that decides how a sum is rounded depends on `isGeneral`, nor on the
/// number of threads.
struct LoopOrder {
  /// A general order suits any iteration counts, though it is best for the
  /// kernel's.
  LoopOrder(const Kernel &kernel, int64_t vectorBytes, bool isGeneral);

  bool isGeneral;
  /// Outermost first.
  SmallVector<size_t> parallel;
  SmallVector<size_t> summed;
  /// The loop whose iterations run in the lanes of vectors. It is the innermost
  /// of the parallel or of the summed loops.
  std::optional<size_t> vectorLoop;
  /// The loop whose iterations run side by side, as rows that share what they
  /// load.
  std::optional<size_t> tileLoop;
  /// A loop runs in stages, each taking its width of iterations at a time for
  /// as long as that many are left. A vector may be several registers wide, so
  /// that a sum does not wait on itself.
  SmallVector<SmallVector<int64_t, 3>> widths;
  /// If not zero, how many iterations of a loop are summed separately from the
  /// others, so that rounding errors stay small.
  Shape blocks;
  /// Whether the summed loops are short enough to be written out.
  bool unrollsSum = false;
  /// A rough count of the instructions that run.
  double work = 0;
  /// Whether threads share out the outermost loop.
  bool isThreaded = false;

  /// Roughly how many operations are emitted if the loops are unrolled, and if
  /// not.
  double unrolledSize = 0;
  double loopedSize = 0;
};

/// Receives one number of a kernel. The `free` ones may change from one run of
/// a general order's code to the next.
using NumberVisitor = function_ref<void(const int64_t &number, bool free)>;

/// Visits all that the code of a kernel depends on.
void visitNumbers(const Kernel &kernel, const LoopOrder &order,
                  NumberVisitor visit);

} // namespace statelift::engine
