// A partial write has only its windows saved, so that a sparse update still
// costs only its rows. Any other write has the whole variable saved, once in a
// call.

#include "Engine/Plan/Saves.h"

#include "Exec/UndoLog.h"
#include "IR/Attributes.h"

namespace statelift::engine {
namespace {

/// Null if the caller keeps no log of the argument that lies at `address`.
UndoLog *logOf(unsigned argument, const void *address,
               const CallOptions &options) {
  UndoLog *log = options.logs.empty() ? nullptr : options.logs[argument];
  return log && log->covers(address) && !log->hasAll() ? log : nullptr;
}

/// Saves the windows of a scatter or of a slice's update. It is given the
/// target, and then the op's indices.
class WindowSaver {
public:
  WindowSaver(unsigned argument, Operation *write) : argument(argument) {
    Value target = write->getOperand(0);
    Shape window;
    Shape axes;
    if (auto scatter = dyn_cast<hlo::ScatterOp>(write)) {
      window = scatter.getWindow();
      axes = scatter.getScatterDimensionNumbers().getScatterDimsToOperandDims();
      numWindows =
          numElements(shapeOf(scatter.getScatterIndices()).drop_back());
      indexDType = dtypeOf(scatter.getScatterIndices());
      isScatter = true;
    } else {
      window = shapeOf(write->getOperand(1));
      axes = hlo::otherDimensions(window.size(), {});
      indexDType = dtypeOf(write->getOperand(2));
    }
    Shape strides = rowMajorStrides(shapeOf(target));
    for (int64_t &stride : strides)
      stride *= static_cast<int64_t>(sizeOf(dtypeOf(target)));
    for (int64_t axis : axes)
      starts.push_back({shapeOf(target)[axis] - window[axis], strides[axis]});

    // A run goes as far out as the window is contiguous.
    size_t outer = window.size() - 1;
    while (outer > 0 && window[outer] == shapeOf(target)[outer])
      --outer;
    runBytes = window[outer] * strides[outer];
    for (size_t axis = 0; axis < outer; ++axis)
      runs.push_back({window[axis], strides[axis]});
  }

  void operator()(void *const *operands, const CallOptions &options) const {
    UndoLog *log = logOf(argument, operands[0], options);
    for (int64_t window = 0; log && window < numWindows; ++window)
      if (std::optional<int64_t> offset = offsetOf(window, operands + 1))
        saveRuns(*log, *offset, runs);
  }

private:
  struct Start {
    int64_t last;
    int64_t stride;
  };
  struct Repeat {
    int64_t count;
    int64_t stride;
  };

  /// A scatter skips a window that is out of range, and an update clamps it.
  std::optional<int64_t> offsetOf(int64_t window, void *const *indices) const {
    int64_t offset = 0;
    for (auto [place, start] : llvm::enumerate(starts)) {
      int64_t index = isScatter
                          ? load(indices[0], window * starts.size() + place)
                          : load(indices[place], 0);
      int64_t clamped = std::clamp<int64_t>(index, 0, start.last);
      if (isScatter && clamped != index)
        return std::nullopt;
      offset += clamped * start.stride;
    }
    return offset;
  }

  int64_t load(const void *indices, size_t position) const {
    return indexDType == DType::Int32
               ? static_cast<const int32_t *>(indices)[position]
               : static_cast<const int64_t *>(indices)[position];
  }

  void saveRuns(UndoLog &log, int64_t offset, ArrayRef<Repeat> outer) const {
    if (outer.empty())
      return log.save(offset, runBytes);
    for (int64_t i = 0; i < outer.front().count && !log.hasAll(); ++i)
      saveRuns(log, offset + i * outer.front().stride, outer.drop_front());
  }

  unsigned argument;
  bool isScatter = false;
  int64_t numWindows = 1;
  DType indexDType;
  /// One for each place in an index vector. All strides are in bytes.
  SmallVector<Start> starts;
  /// A window is runs of `runBytes`, repeated along these axes.
  SmallVector<Repeat> runs;
  int64_t runBytes;
};

class SaveInserter {
public:
  SaveInserter(Plan &plan, const Lifetimes &lifetimes, Time end)
      : plan(plan), lifetimes(lifetimes), end(end) {}

  void visit(std::vector<Step> &steps) {
    std::vector<Step> all;
    for (Step &step : steps) {
      for (std::vector<Step> &block : step.blocks)
        visit(block);
      if (step.blocks.empty() &&
          !(step.kind == Step::Kind::Copy && plan.isFree(step)))
        for (Cell cell : step.writes)
          if (std::optional<unsigned> argument = exposedArgument(cell))
            all.push_back(saveBefore(step, cell, *argument));
      all.push_back(std::move(step));
    }
    steps = std::move(all);
  }

private:
  std::optional<unsigned> exposedArgument(Cell cell) const {
    const Buffer &buffer = plan.buffers[plan.bufferOfCell[cell]];
    if (buffer.home != Buffer::Home::Caller || buffer.bytes == 0 ||
        buffer.position >= std::ssize(plan.arguments) ||
        lifetimes.written[cell] >= end)
      return std::nullopt;
    return buffer.position;
  }

  Step saveBefore(const Step &write, Cell cell, unsigned argument) {
    Step save{.kind = Step::Kind::Save,
              .reads = {cell},
              .index = static_cast<unsigned>(plan.libraryCalls.size())};
    plan.savesArguments = true;
    if (write.indices.empty()) {
      plan.libraryCalls.emplace_back(
          [argument](void *const *operands, const CallOptions &options) {
            if (UndoLog *log = logOf(argument, operands[0], options))
              log->saveAll();
          });
    } else {
      save.reads.append(write.indices);
      plan.libraryCalls.emplace_back(
          WindowSaver(argument, plan.valueOfCell[cell].getDefiningOp()));
    }
    return save;
  }

  Plan &plan;
  const Lifetimes &lifetimes;
  Time end;
};

} // namespace

void insertSaves(Plan &plan, const Lifetimes &lifetimes, Time end) {
  SaveInserter(plan, lifetimes, end).visit(plan.steps);
}

} // namespace statelift::engine
