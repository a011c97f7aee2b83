#include "Engine/Codegen/FunctionEmitter.h"

#include "Engine/Codegen/KernelEmitter.h"
#include "Support/Attributes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift::engine {
namespace {

/// In a loop, a kernel of up to this many operations is unrolled in place,
/// which lets LLVM keep its buffers in registers. Elsewhere only the least are,
/// since LLVM's time grows faster than a function does.
constexpr int64_t kMaxUnrolledInLoop = 256;
constexpr int64_t kMaxUnrolledOutside = 8;

class FunctionEmitter {
public:
  FunctionEmitter(ModuleOp module, const Plan &plan, int64_t vectorBytes)
      : b(module), plan(plan), vectorBytes(vectorBytes),
        pointer(b.getType<LLVM::LLVMPointerType>()) {}

  void run() {
    main = addFunction(kEntryPoint, 1, LLVM::Linkage::External);
    entry = b.getBlock();
    exit = main.addBlock();
    emit(plan.steps);
    jump(exit);
    b.setInsertionPointToEnd(exit);
    LLVM::ReturnOp::create(b, b.getLoc(), ValueRange());
  }

private:
  /// Adds a function of pointers, and moves the builder into it.
  LLVM::LLVMFuncOp addFunction(StringRef name, size_t arguments,
                               LLVM::Linkage linkage) {
    b.setInsertionPointToEnd(b.module.getBody());
    auto function = LLVM::LLVMFuncOp::create(
        b, b.getLoc(), name,
        LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                    SmallVector(arguments, pointer)),
        linkage);
    function.setNoUnwind(true);
    b.setInsertionPointToEnd(function.addEntryBlock(b));
    return function;
  }

  Block *newBlock() {
    OpBuilder::InsertionGuard guard(b);
    return b.createBlock(exit);
  }

  void jump(Block *target) { LLVM::BrOp::create(b, b.getLoc(), target); }

  /// Goes on in a new block if `condition` holds, and else to `otherwise`.
  void continueIf(Value condition, Block *otherwise) {
    Block *next = newBlock();
    LLVM::CondBrOp::create(b, b.getLoc(), condition, next, otherwise);
    b.setInsertionPointToEnd(next);
  }

  Value allocate(Type type) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(entry);
    return b.make<LLVM::AllocaOp>(pointer, type, b.i64(1), /*alignment=*/16);
  }

  Value tableEntry(int64_t index) {
    Value slot = b.advance(entry->getArgument(0), DType::Int64, b.i64(index));
    auto load = LLVM::LoadOp::create(b, b.getLoc(), pointer, slot);
    load.setInvariant(true);
    return load;
  }

  DType dtypeOfCell(Cell cell) const { return *toDType(plan.typeOfCell[cell]); }

  Value addressOf(Cell cell) {
    unsigned index = plan.bufferOfCell[cell];
    const Buffer &buffer = plan.buffers[index];
    if (buffer.home == Buffer::Home::Table)
      return tableEntry(buffer.position);
    if (buffer.home == Buffer::Home::Arena)
      return b.advance(tableEntry(plan.arenaEntry()), DType::UInt8,
                       b.i64(buffer.position));
    Value &slot = stackSlots[index];
    if (!slot) {
      DType dtype = partOf(dtypeOfCell(cell));
      slot = allocate(LLVM::LLVMArrayType::get(b.memoryType(dtype),
                                               buffer.bytes / sizeOf(dtype)));
    }
    return slot;
  }

  Value loadScalar(Cell cell) {
    return b.load(addressOf(cell), dtypeOfCell(cell));
  }

  /// An array on the stack, with eight bytes for each of `values`.
  Value packed(ValueRange values) {
    Value array =
        allocate(LLVM::LLVMArrayType::get(b.getI64Type(), values.size()));
    for (int64_t i = 0; i < std::ssize(values); ++i)
      LLVM::StoreOp::create(b, b.getLoc(), values[i],
                            b.advance(array, DType::Int64, b.i64(i)));
    return array;
  }

  Value callBack(StringRef name, Type result, const Step &step,
                 ValueRange values) {
    Value index = b.make<arith::ConstantOp>(
        b.getI32IntegerAttr(static_cast<int32_t>(step.index)));
    return b.call(name, result,
                  {tableEntry(plan.callbackEntry()), index, packed(values)});
  }

  void emit(ArrayRef<Step> steps) {
    for (const Step &step : steps) {
      switch (step.kind) {
      case Step::Kind::Kernels:
        for (const Kernel &kernel : step.kernels)
          emitOrCall(kernel, step);
        break;
      case Step::Kind::Copy:
        emitCopy(step.reads[0], step.writes[0]);
        break;
      case Step::Kind::Library:
        emitLibraryCall(step);
        break;
      case Step::Kind::Check:
        emitCheck(step);
        break;
      case Step::Kind::Branch:
        emitBranches(step);
        break;
      case Step::Kind::Loop:
        emitLoop(step);
        break;
      }
    }
  }

  void emitOrCall(const Kernel &kernel, const Step &step) {
    auto addresses = llvm::map_to_vector(kernel.buffers, [&](Value value) {
      return addressOf(step.cells.lookup(value));
    });
    LoopOrder order(kernel, vectorBytes);
    if (order.trips * std::ssize(kernel.nodes) <=
        (inLoop ? kMaxUnrolledInLoop : kMaxUnrolledOutside))
      return emitKernel(b, kernel, order, addresses, /*unroll=*/true);

    LLVM::LLVMFuncOp &function = kernelFunctions[kernel.key()];
    if (!function) {
      OpBuilder::InsertionGuard guard(b);
      function = addFunction("kernel" + std::to_string(kernelFunctions.size()),
                             addresses.size(), LLVM::Linkage::Internal);
      emitKernel(b, kernel, order, function.getArguments(), /*unroll=*/false);
      LLVM::ReturnOp::create(b, b.getLoc(), ValueRange());
    }
    LLVM::CallOp::create(b, b.getLoc(), function, addresses);
  }

  void emitCopy(Cell from, Cell to) {
    if (plan.bufferOfCell[from] != plan.bufferOfCell[to] &&
        plan.bytesOf(to) != 0)
      LLVM::MemcpyOp::create(b, b.getLoc(), addressOf(to), addressOf(from),
                             b.i64(plan.bytesOf(to)),
                             /*isVolatile=*/false);
  }

  void emitLibraryCall(const Step &step) {
    SmallVector<Value> addresses;
    for (Cell cell : llvm::concat<const Cell>(step.reads, step.writes))
      addresses.push_back(addressOf(cell));
    continueIf(callBack(kLibraryCallback, b.getI1Type(), step, addresses),
               exit);
  }

  void emitCheck(const Step &step) {
    Block *failed = newBlock();
    continueIf(loadScalar(step.reads[0]), failed);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(failed);
    callBack(
        kCheckCallback, nullptr, step,
        llvm::map_to_vector(ArrayRef(step.reads).drop_front(), [&](Cell cell) {
          return b.toMemory(loadScalar(cell), dtypeOfCell(cell));
        }));
    jump(exit);
  }

  void emitBranches(const Step &step) {
    Value selector = loadScalar(step.reads[0]);
    bool isIf = dtypeOfCell(step.reads[0]) == DType::Bool;
    Block *done = newBlock();
    for (auto [index, branch] :
         llvm::enumerate(ArrayRef(step.blocks).drop_back())) {
      Block *otherwise = newBlock();
      continueIf(
          isIf ? selector
               : b.make<arith::CmpIOp>(
                     arith::CmpIPredicate::eq, selector,
                     b.integerLike(selector, static_cast<int64_t>(index))),
          otherwise);
      emit(branch);
      jump(done);
      b.setInsertionPointToEnd(otherwise);
    }
    emit(step.blocks.back());
    jump(done);
    b.setInsertionPointToEnd(done);
  }

  void emitLoop(const Step &step) {
    llvm::SaveAndRestore hot(inLoop, true);
    Block *test = newBlock();
    Block *done = newBlock();
    jump(test);
    b.setInsertionPointToEnd(test);
    emit(step.blocks[0]);
    continueIf(loadScalar(step.reads[0]), done);
    emit(step.blocks[1]);
    jump(test);
    b.setInsertionPointToEnd(done);
  }

  LaneBuilder b;
  const Plan &plan;
  int64_t vectorBytes;
  Type pointer;
  LLVM::LLVMFuncOp main;
  Block *entry = nullptr;
  Block *exit = nullptr;
  bool inLoop = false;
  DenseMap<unsigned, Value> stackSlots;
  StringMap<LLVM::LLVMFuncOp> kernelFunctions;
};

} // namespace

OwningOpRef<ModuleOp> emitLoops(const Plan &plan, int64_t vectorBytes) {
  plan.context->loadDialect<arith::ArithDialect, math::MathDialect,
                            scf::SCFDialect, LLVM::LLVMDialect>();
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(UnknownLoc::get(plan.context));
  FunctionEmitter(*module, plan, vectorBytes).run();
  return module;
}

} // namespace statelift::engine
