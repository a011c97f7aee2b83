// A loop of small kernels as one routine. Its small buffers move to the stack
// for as long as it runs, and its smallest kernels are unrolled, which lets
// LLVM keep those buffers in registers.

#include "Engine/Codegen/KernelEmitter.h"
#include "Engine/Codegen/Routine.h"

namespace statelift::engine {
namespace {

constexpr double kMaxUnrolledSize = 256;
/// LLVM's time grows faster than a function does.
constexpr double kMaxLoopSize = 3000;
constexpr int64_t kMaxStackBytes = 256;
/// The most iterations, of all its loops together, and the most work between
/// two polls for cancellation.
constexpr int32_t kMaxUnpolledTrips = 1024;
constexpr double kMaxUnpolledWork = 1 << 22;

bool unrolls(const LoopOrder &order) {
  return order.unrolledSize <= kMaxUnrolledSize;
}

/// Numbers the loop's buffers and checks, and makes its key.
class Survey {
public:
  Survey(const Plan &plan, int64_t vectorBytes, FreeNumbers free)
      : plan(plan), vectorBytes(vectorBytes), free(free) {}

  /// Returns false if the step cannot be part of a routine.
  bool visit(const Step &step) {
    Routine &routine = result.routine;
    routine.addToKey(static_cast<int64_t>(step.kind));
    routine.size += 1;
    add(step.reads);
    add(step.writes);
    for (Cell cell : step.writes)
      written.insert(plan.bufferOfCell[cell]);
    if (step.kind == Step::Kind::Copy) {
      std::optional<int64_t> bytes = bytesOf(step.writes[0]);
      if (!bytes)
        return false;
      work += static_cast<double>(*bytes) / static_cast<double>(vectorBytes);
    }
    if (step.kind == Step::Kind::Check)
      result.checks.push_back(&step);
    if (step.kind == Step::Kind::Save) {
      result.saves.push_back(step.index);
      maxSaveOperands = std::max(maxSaveOperands, step.reads.size());
    }
    routine.addToKey(std::ssize(step.kernels));
    routine.addToKey(std::ssize(step.blocks));
    for (const Kernel &kernel : step.kernels) {
      if (free == FreeNumbers::Open && !kernel.sizes.isFixed())
        return false;
      auto &kept = orders[&kernel];
      kept = std::make_shared<LoopOrder>(kernel, vectorBytes, free);
      const LoopOrder &order = *kept;
      if (order.takesRange)
        return false;
      routine.size += unrolls(order) ? order.unrolledSize : order.loopedSize;
      work += order.work;
      add(kernel.buffers);
      routine.addKernel(kernel, order);
    }
    for (ArrayRef<Step> block : step.blocks) {
      if (!llvm::all_of(block, [&](const Step &inner) { return visit(inner); }))
        return false;
      routine.addToKey(-1);
    }
    return step.kind != Step::Kind::Library && routine.size <= kMaxLoopSize;
  }

  int32_t tripsPerPoll() const {
    return static_cast<int32_t>(
        std::clamp<double>(kMaxUnpolledWork / work, 1, kMaxUnpolledTrips));
  }

  size_t indexOf(Cell cell) const {
    return indexOfBuffer.at(plan.bufferOfCell[cell]);
  }
  /// Returns no size if it is free.
  std::optional<int64_t> bytesOf(Cell cell) const {
    return bytesOfBuffer[indexOf(cell)];
  }

  const Plan &plan;
  LoopRoutine result{{"loop"}};
  DenseMap<const Kernel *, std::shared_ptr<const LoopOrder>> orders;
  DenseSet<unsigned> written;
  size_t maxSaveOperands = 0;

private:
  void add(ArrayRef<Cell> cells) {
    result.routine.addToKey(std::ssize(cells));
    for (Cell cell : cells) {
      auto [entry, isNew] = indexOfBuffer.try_emplace(plan.bufferOfCell[cell],
                                                      result.buffers.size());
      if (isNew) {
        result.buffers.push_back(cell);
        bytesOfBuffer.push_back(valueUnlessFree(plan.bytesOf(cell), free));
      }
      result.routine.addToKey(static_cast<int64_t>(entry->second));
      result.routine.addToKey(bytesOf(cell).value_or(-1));
      result.routine.addToKey(static_cast<int64_t>(plan.dtypeOf(cell)));
    }
  }

  int64_t vectorBytes;
  FreeNumbers free;
  DenseMap<unsigned, size_t> indexOfBuffer;
  std::vector<std::optional<int64_t>> bytesOfBuffer;
  /// The work of all steps, counted once each. No single iteration has more.
  double work = 1;
};

class LoopEmitter {
public:
  LoopEmitter(LaneBuilder &b, LLVM::LLVMFuncOp function, const Survey &survey)
      : b(b), function(function), survey(survey), plan(survey.plan) {}

  void run(const Step &loop) {
    for (auto [index, cell] : llvm::enumerate(survey.result.buffers)) {
      addresses.push_back(homeOf(index));
      if (!isOnStack(cell))
        continue;
      DType dtype = partOf(plan.dtypeOf(cell));
      addresses.back() = b.make<LLVM::AllocaOp>(
          b.pointerType(),
          LLVM::LLVMArrayType::get(b.memoryType(dtype),
                                   bytesOf(cell) / sizeOf(dtype)),
          b.i64(1), /*alignment=*/16);
      // LLVM drops this where the loop writes before it reads.
      copy(cell, homeOf(index), addresses.back());
    }
    trips = b.make<LLVM::AllocaOp>(b.pointerType(), b.getI64Type(), b.i64(1));
    LLVM::StoreOp::create(b, b.getLoc(), b.i64(0), trips);
    if (survey.maxSaveOperands > 0)
      saveOperands = b.make<LLVM::AllocaOp>(
          b.pointerType(), b.pointerType(),
          b.i64(static_cast<int64_t>(survey.maxSaveOperands)));
    Value numbers =
        b.entryOf(function.getArgument(1),
                  offsetof(exec::LoopCallbacks, numbers) / sizeof(void *),
                  b.pointerType());
    inputs.numbers = loadNumbers(b, numbers, survey.result.routine.freeNumbers);
    emitLoop(loop);
    writeBack(loop.writes);
    b.finish(exec::kNoFailure);
  }

private:
  /// Only a buffer that stays where it is may have a free size.
  int64_t bytesOf(Cell cell) const {
    return survey.bytesOf(cell).value_or(INT64_MAX);
  }
  bool isOnStack(Cell cell) const { return bytesOf(cell) <= kMaxStackBytes; }
  Value addressOf(Cell cell) const { return addresses[survey.indexOf(cell)]; }
  Value homeOf(size_t index) {
    return b.entryOf(function.getArgument(0), index, b.pointerType());
  }
  Value loadScalar(Cell cell) {
    return b.load(addressOf(cell), plan.dtypeOf(cell));
  }

  void copy(Cell like, Value from, Value to) {
    if (bytesOf(like) != 0)
      LLVM::MemcpyOp::create(b, b.getLoc(), to, from, b.i64(bytesOf(like)),
                             /*isVolatile=*/false);
  }

  /// Copies cells from the stack to their buffers. They must be live, since a
  /// dead cell may share its buffer with a live one.
  void writeBack(ArrayRef<Cell> cells) {
    for (Cell cell : cells)
      if (isOnStack(cell) && survey.written.contains(plan.bufferOfCell[cell]))
        copy(cell, addressOf(cell), homeOf(survey.indexOf(cell)));
  }

  void jump(Block *target) { LLVM::BrOp::create(b, b.getLoc(), target); }

  /// Continues in a new block if `condition` holds. Returns the block that runs
  /// if it does not.
  Block *continueIf(Value condition) {
    Block *next = function.addBlock();
    Block *otherwise = function.addBlock();
    LLVM::CondBrOp::create(b, b.getLoc(), condition, next, otherwise);
    b.setInsertionPointToEnd(next);
    return otherwise;
  }

  void emit(ArrayRef<Step> steps) {
    for (const Step &step : steps) {
      for (const Kernel &kernel : step.kernels)
        emitInPlace(kernel);
      if (step.kind == Step::Kind::Copy)
        copy(step.writes[0], addressOf(step.reads[0]),
             addressOf(step.writes[0]));
      else if (step.kind == Step::Kind::Check)
        emitCheck(step);
      else if (step.kind == Step::Kind::Save)
        emitSave(step);
      else if (step.kind == Step::Kind::Branch)
        emitBranches(step);
      else if (step.kind == Step::Kind::Loop)
        emitLoop(step);
    }
  }

  void emitInPlace(const Kernel &kernel) {
    const LoopOrder &order = *survey.orders.at(&kernel);
    inputs.buffers.clear();
    for (Cell cell : kernel.buffers)
      inputs.buffers.push_back(addressOf(cell));
    emitKernel(b, kernel, order, inputs, unrolls(order));
  }

  void emitCheck(const Step &step) {
    Block *failed = continueIf(loadScalar(step.reads[0]));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(failed);
    writeBack(ArrayRef(step.reads).drop_front());
    b.finish(numChecks++);
  }

  /// Continues in a new block, unless the callback at `offset` ends the loop.
  void callBack(size_t offset, ValueRange arguments) {
    Value callbacks = function.getArgument(1);
    SmallVector<Value> operands{
        b.entryOf(callbacks, offset / sizeof(void *), b.pointerType()),
        callbacks};
    llvm::append_range(operands, arguments);
    auto type = LLVM::LLVMFunctionType::get(
        b.getI32Type(),
        llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
    Value ends =
        LLVM::CallOp::create(b, b.getLoc(), type, operands).getResult();
    Block *stop = continueIf(b.make<arith::CmpIOp>(
        arith::CmpIPredicate::eq, ends, b.integerLike(ends, 0)));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(stop);
    b.finish(exec::kEndedByCallback);
  }

  void emitSave(const Step &step) {
    for (auto [index, cell] : llvm::enumerate(step.reads))
      LLVM::StoreOp::create(
          b, b.getLoc(), addressOf(cell),
          b.make<LLVM::GEPOp>(b.pointerType(), b.pointerType(), saveOperands,
                              ValueRange{b.i64(static_cast<int64_t>(index))}));
    callBack(offsetof(exec::LoopCallbacks, save),
             {b.i64(numSaves++), saveOperands});
  }

  void emitBranches(const Step &step) {
    Value selector = loadScalar(step.reads[0]);
    bool isIf = plan.dtypeOf(step.reads[0]) == DType::Bool;
    Block *done = function.addBlock();
    for (auto [index, branch] :
         llvm::enumerate(ArrayRef(step.blocks).drop_back())) {
      Block *otherwise = continueIf(
          isIf ? selector
               : b.make<arith::CmpIOp>(
                     arith::CmpIPredicate::eq, selector,
                     b.integerLike(selector, static_cast<int64_t>(index))));
      emit(branch);
      jump(done);
      b.setInsertionPointToEnd(otherwise);
    }
    emit(step.blocks.back());
    jump(done);
    b.setInsertionPointToEnd(done);
  }

  void emitLoop(const Step &step) {
    Block *test = function.addBlock();
    jump(test);
    b.setInsertionPointToEnd(test);
    emit(step.blocks[0]);
    Block *done = continueIf(loadScalar(step.reads[0]));
    emit(step.blocks[1]);
    jumpUnlessCancelled(test);
    b.setInsertionPointToEnd(done);
  }

  void jumpUnlessCancelled(Block *next) {
    Value count = b.make<arith::AddIOp>(
        b.make<LLVM::LoadOp>(b.getI64Type(), trips), b.i64(1));
    LLVM::StoreOp::create(b, b.getLoc(), count, trips);
    Value isDue = b.make<arith::CmpIOp>(arith::CmpIPredicate::eq, count,
                                        b.i64(survey.tripsPerPoll()));
    Block *poll = function.addBlock();
    // The weights keep the saving of registers off the common path.
    LLVM::CondBrOp::create(b, b.getLoc(), isDue, poll, next)
        .setBranchWeights(ArrayRef<int32_t>{1, kMaxUnpolledTrips});

    b.setInsertionPointToEnd(poll);
    LLVM::StoreOp::create(b, b.getLoc(), b.i64(0), trips);
    callBack(offsetof(exec::LoopCallbacks, isCancelled), {});
    jump(next);
  }

  LaneBuilder &b;
  LLVM::LLVMFuncOp function;
  const Survey &survey;
  const Plan &plan;
  SmallVector<Value> addresses;
  KernelInputs inputs;
  /// Where the iterations since the last poll are counted.
  Value trips;
  /// Where a save is passed the addresses of its operands.
  Value saveOperands;
  int32_t numChecks = 0;
  int64_t numSaves = 0;
};

} // namespace

std::optional<LoopRoutine> loopRoutine(const Plan &plan, const Step &loop,
                                       int64_t vectorBytes, FreeNumbers free) {
  Survey survey(plan, vectorBytes, free);
  if (free == FreeNumbers::All || !survey.visit(loop))
    return std::nullopt;
  LoopRoutine result = survey.result;
  result.routine.emit = [survey = std::move(survey),
                         &loop](LaneBuilder &b, LLVM::LLVMFuncOp function) {
    LoopEmitter(b, function, survey).run(loop);
  };
  return result;
}

} // namespace statelift::engine
