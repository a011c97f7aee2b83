#pragma once

#include "Engine/Plan/Kernel.h"

namespace statelift::engine {

/// Which of its sizes, strides and offsets a routine takes when it runs. The
/// others are constants in its code.
enum class FreeNumbers : uint8_t {
  /// Each open size is taken to be its sample.
  None,
  Open,
  /// The routine then serves functions of other fixed sizes too.
  All
};

/// Returns the size, unless it is one of the `free` numbers.
std::optional<int64_t> valueUnlessFree(Size size, FreeNumbers free);

/// How a kernel's loops are nested, and how many iterations each takes at once.
/// Nothing that decides how a sum is rounded depends on `free`, on the samples
/// of open sizes, or on the number of threads.
struct LoopOrder {
  LoopOrder(const Kernel &kernel, int64_t vectorBytes, FreeNumbers free);

  FreeNumbers free;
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
  /// Whether the last stage of the vector loop runs to the end, with a mask on
  /// the lanes that lie beyond it.
  bool masksLastStage = false;
  /// If not zero, how many iterations of a loop are summed separately from the
  /// others, so that rounding errors stay small.
  Sizes blocks;
  /// The same for several blocks of the outermost summed loop, which may be
  /// very long.
  Size superblock;
  /// Whether the summed loops are short enough to be written out.
  bool unrollsSum = false;
  /// A rough count of the instructions that run.
  double work = 0;
  /// If not zero, threads share out the outermost loop in multiples of this.
  Size grain;
  /// Whether the routine is told which part of the outermost loop to run.
  bool takesRange = false;

  /// Roughly how many operations are emitted if the loops are unrolled, and if
  /// not.
  double unrolledSize = 0;
  double loopedSize = 0;
};

/// Receives one number of a kernel. The `free` ones may change from one run of
/// its code to the next.
using NumberVisitor = function_ref<void(const Size &number, bool free)>;

/// Visits all that the code of a kernel depends on.
void visitNumbers(const Kernel &kernel, const LoopOrder &order,
                  NumberVisitor visit);

} // namespace statelift::engine
