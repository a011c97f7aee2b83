#include "Engine/Codegen/Routine.h"

#include "Engine/Codegen/KernelEmitter.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/LEB128.h"

namespace statelift::engine {
namespace {

void emitKernelRoutine(LaneBuilder &b, LLVM::LLVMFuncOp function,
                       const Kernel &kernel, const LoopOrder &order,
                       ArrayRef<const Size *> freeNumbers) {
  KernelInputs inputs;
  for (size_t index = 0; index < kernel.buffers.size(); ++index)
    inputs.buffers.push_back(
        b.entryOf(function.getArgument(0), index, b.pointerType()));
  inputs.numbers = loadNumbers(b, function.getArgument(1), freeNumbers);
  if (order.takesRange) {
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

void Routine::addKernel(const Kernel &kernel, const LoopOrder &order) {
  visitNumbers(kernel, order, [&](const Size &number, bool isFree) {
    addToKey(number.sample(), isFree);
    if (isFree)
      freeNumbers.push_back(&number);
  });
}

Routine kernelRoutine(const Kernel &kernel,
                      std::shared_ptr<const LoopOrder> order) {
  Routine routine{"kernel", order->loopedSize};
  routine.addKernel(kernel, *order);
  routine.emit = [&kernel, order = std::move(order),
                  numbers = routine.freeNumbers](LaneBuilder &b,
                                                 LLVM::LLVMFuncOp function) {
    emitKernelRoutine(b, function, kernel, *order, numbers);
  };
  return routine;
}

Routine activationRoutine(const Kernel &kernel, int64_t vectorBytes) {
  auto order =
      std::make_shared<LoopOrder>(kernel, vectorBytes, FreeNumbers::None);
  int64_t lanes =
      vectorBytes /
      static_cast<int64_t>(sizeOf(kernel.nodes[kernel.stores[0].value].dtype));
  // With two registers at a time, one series runs while the other waits.
  order->widths[0] = {2 * lanes, lanes};
  order->masksLastStage = order->takesRange = true;
  return kernelRoutine(kernel, std::move(order));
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
