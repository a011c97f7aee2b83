// A routine is the unit of native code: one kernel, or a loop of small ones.
#pragma once

#include "Engine/Codegen/Lanes.h"
#include "Engine/Codegen/LoopOrder.h"
#include "Engine/Plan/Plan.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift::engine {

struct Routine {
  /// Equal only for routines of the same code, in any process.
  std::string key;
  /// Roughly how many operations it has.
  double size = 0;
  /// Fills in a function with exec::EntryPoint's arguments. It refers to the
  /// plan, and may run in any thread and context.
  std::function<void(LaneBuilder &, LLVM::LLVMFuncOp)> emit;

  void addToKey(int64_t number, bool isFree = false);
};

/// Returns the kernel's routine, and appends to `numbers` those that `order`
/// leaves free.
Routine kernelRoutine(const Kernel &kernel, const LoopOrder &order,
                      std::vector<int64_t> &numbers);

/// A whole loop, with its small buffers in registers.
struct LoopRoutine {
  Routine routine;
  /// A cell for each buffer that it is passed.
  SmallVector<Cell> buffers;
  /// When one of these checks fails, the routine leaves its witnesses in
  /// memory.
  SmallVector<const Step *> checks;
  /// The library call of each save.
  SmallVector<unsigned> saves;
};

/// Returns an empty optional if the loop's body is long, or has so much work
/// that calling a routine for each kernel costs nothing by comparison.
std::optional<LoopRoutine> loopRoutine(const Plan &plan, const Step &loop,
                                       int64_t vectorBytes);

/// Returns the name of the function of a module's `index`th routine.
std::string routineName(size_t index);
OwningOpRef<ModuleOp> emitRoutines(MLIRContext *context,
                                   ArrayRef<const Routine *> routines);

} // namespace statelift::engine
