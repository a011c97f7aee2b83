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
  /// plan, and may run in any thread and context, with no SizeSpace.
  std::function<void(LaneBuilder &, LLVM::LLVMFuncOp)> emit;

  /// The numbers that it takes when it runs, where they lie in its kernels and
  /// their orders.
  std::vector<const Size *> freeNumbers;

  void addToKey(int64_t number, bool isFree = false);
  /// Adds to the key and the free numbers.
  void addKernel(const Kernel &kernel, const LoopOrder &order);
};

/// The routine keeps the order alive.
Routine kernelRoutine(const Kernel &kernel,
                      std::shared_ptr<const LoopOrder> order);

/// Returns the routine of one of a plan's activations. It takes no free
/// numbers, and a range of any length.
Routine activationRoutine(const Kernel &kernel, int64_t vectorBytes);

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
/// that calling a routine for each kernel costs nothing by comparison. It does
/// so too if the work of an iteration is free to change.
std::optional<LoopRoutine> loopRoutine(const Plan &plan, const Step &loop,
                                       int64_t vectorBytes, FreeNumbers free);

/// Returns the name of the function of a module's `index`th routine.
std::string routineName(size_t index);
OwningOpRef<ModuleOp> emitRoutines(MLIRContext *context,
                                   ArrayRef<const Routine *> routines);

} // namespace statelift::engine
