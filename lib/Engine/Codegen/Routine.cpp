#include "Engine/Codegen/Routine.h"

#include "Engine/Codegen/KernelEmitter.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/LEB128.h"

namespace statelift::engine {
namespace {

void emitKernelRoutine(LaneBuilder &b, LLVM::LLVMFuncOp function,
                       const Kernel &kernel, const LoopOrder &order) {
  KernelInputs inputs;
  for (size_t index = 0; index < kernel.buffers.size(); ++index)
    inputs.buffers.push_back(
        b.entryOf(function.getArgument(0), index, b.pointerType()));
  visitNumbers(kernel, order, [&](const int64_t &number, bool isFree) {
    if (isFree)
      inputs.numbers.try_emplace(&number, b.entryOf(function.getArgument(1),
                                                    inputs.numbers.size(),
                                                    b.getI64Type()));
  });
  if (order.isGeneral || order.isThreaded) {
    inputs.begin = function.getArgument(2);
    inputs.end = function.getArgument(3);
  }
  emitKernel(b, kernel, order, inputs, /*unroll=*/false);
  b.finish(exec::kNoFailure);
}

} // namespace

void Routine::addToKey(int64_t number, bool isFree) {
  // A free size is written as a zero padded to two bytes. The encoder never
  // pads, so that is the key of no fixed size.
  std::array<uint8_t, 10> bytes{0x80, 0};
  unsigned count = isFree ? 2 : llvm::encodeSLEB128(number, bytes.data());
  key.append(reinterpret_cast<char *>(bytes.data()), count);
}

Routine kernelRoutine(const Kernel &kernel, const LoopOrder &order,
                      std::vector<int64_t> &numbers) {
  Routine routine{"kernel", order.loopedSize,
                  [&kernel, order](LaneBuilder &b, LLVM::LLVMFuncOp function) {
                    emitKernelRoutine(b, function, kernel, order);
                  }};
  visitNumbers(kernel, order, [&](int64_t number, bool isFree) {
    routine.addToKey(number, isFree);
    if (isFree)
      numbers.push_back(number);
  });
  return routine;
}

std::string routineName(size_t index) {
  return "routine" + std::to_string(index);
}

OwningOpRef<ModuleOp> emitRoutines(MLIRContext *context,
                                   ArrayRef<const Routine *> routines) {
  context->loadDialect<arith::ArithDialect, math::MathDialect, scf::SCFDialect,
                       LLVM::LLVMDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(context));
  LaneBuilder b(*module);
  auto type = LLVM::LLVMFunctionType::get(
      b.getI32Type(),
      {b.pointerType(), b.pointerType(), b.getI64Type(), b.getI64Type()});
  for (auto [index, routine] : llvm::enumerate(routines)) {
    b.setInsertionPointToEnd(module->getBody());
    auto function =
        LLVM::LLVMFuncOp::create(b, b.getLoc(), routineName(index), type);
    function.setNoUnwind(true);
    // What LLVM folds is then flushed, as it would be when the routine runs.
    function.setDenormalFpMath("preserve-sign,preserve-sign");
    b.setInsertionPointToEnd(function.addEntryBlock(b));
    routine->emit(b, function);
  }
  return module;
}

} // namespace statelift::engine
