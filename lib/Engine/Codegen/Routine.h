// A routine is the unit of native code: one kernel, or a loop of small ones.
#pragma once

#include "Engine/Codegen/Lanes.h"
#include "Engine/Codegen/LoopOrder.h"
#include "Engine/Plan/Plan.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift::engine {

/// A kernel reads its free `numbers`, and runs a range of its outermost loop.
/// A loop's numbers are a LoopCallbacks. Returns one of the values below, or
/// which of the routine's checks failed.
using EntryPoint = int32_t (*)(void *const *buffers, const int64_t *numbers,
                               int64_t begin, int64_t end);
inline constexpr int32_t kNoFailure = -1;
inline constexpr int32_t kStopped = -2;

/// What a loop calls while it runs. Each is given this very object, and ends
/// the loop with kStopped by returning 1.
struct LoopCallbacks {
  int32_t (*wantsStop)(LoopCallbacks *) noexcept;
  int32_t (*save)(LoopCallbacks *, int64_t which,
                  void *const *operands) noexcept;
};

struct Routine {
  /// Equal only for routines of the same code, in any process.
  std::string key;
  /// Roughly how many operations it has.
  double size = 0;
  /// Fills in a function of EntryPoint's arguments. It refers to the plan, and
  /// may run in any thread and context.
  std::function<void(LaneBuilder &, LLVM::LLVMFuncOp)> emit;

  void addToKey(int64_t number, bool isFree = false);
};

/// Also gives the free numbers, which `order` decides on.
Routine kernelRoutine(const Kernel &kernel, const LoopOrder &order,
                      std::vector<int64_t> &numbers);

/// A whole loop, with its small buffers in registers.
struct LoopRoutine {
  Routine routine;
  /// A cell for each buffer that it is passed.
  SmallVector<Cell> buffers;
  /// When one fails, its witnesses are in their buffers.
  SmallVector<const Step *> checks;
  /// The library call of each save.
  SmallVector<unsigned> saves;
};

/// Nothing if the loop is long, or has work that dwarfs the calls of routines.
std::optional<LoopRoutine> loopRoutine(const Plan &plan, const Step &loop,
                                       int64_t vectorBytes);

/// The name of the function of a module's `index`th routine.
std::string routineName(size_t index);
OwningOpRef<ModuleOp> emitRoutines(MLIRContext *context,
                                   ArrayRef<const Routine *> routines);

} // namespace statelift::engine
