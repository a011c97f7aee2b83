#include "Engine/Codegen/Assembler.h"

#include "IR/Diagnostics.h"

namespace statelift::engine {
namespace {

using exec::Instruction;
using Instructions = std::vector<Instruction>;
using Action = Instruction::Kind;

class Assembler {
public:
  Assembler(const Plan &plan, int64_t vectorBytes, bool sharesKernels,
            Profile *profile)
      : plan(plan), vectorBytes(vectorBytes), sharesKernels(sharesKernels),
        profile(profile) {}

  Assembly run() {
    listing.instructions = assemble(plan.steps);
    listing.libraryCalls = plan.libraryCalls;
    listing.checks = plan.checks;
    listing.derivations = plan.derivations;
    listing.constants = plan.constantValues;
    listing.arenaBytes = plan.arenaBytes;
    return {std::move(listing), std::move(routines)};
  }

private:
  Instruction start(Action kind, ArrayRef<Cell> first,
                    ArrayRef<Cell> second = {}) {
    Instruction instruction{kind, listing.operands.size()};
    for (Cell cell : llvm::concat<const Cell>(first, second))
      listing.operands.push_back(plan.buffers[plan.bufferOfCell[cell]]);
    return instruction;
  }

  Instruction call(Action kind, Routine routine, ArrayRef<Cell> buffers) {
    Instruction instruction = start(kind, buffers);
    auto [entry, isNew] =
        indexOfRoutine.try_emplace(routine.key, routines.size());
    if (isNew)
      routines.push_back(std::move(routine));
    instruction.index = entry->second;
    return instruction;
  }

  /// Adds the instruction. The profile lists its time under the op that
  /// computes the step's result.
  void addTimed(Instruction instruction, const Step &step, Instructions &out) {
    if (profile && !step.writes.empty()) {
      Value result = plan.valueOfCell[step.writes.back()];
      instruction.profile = &profile->entry(
          describe(result.getLoc()),
          step.kind == Step::Kind::Copy
              ? "copy"
              : result.getDefiningOp()->getName().stripDialect().str());
    }
    out.push_back(std::move(instruction));
  }

  Instruction callKernel(const Kernel &kernel) {
    LoopOrder order(kernel, vectorBytes, sharesKernels);
    std::vector<int64_t> numbers;
    Instruction instruction = call(
        Action::Kernel, kernelRoutine(kernel, order, numbers), kernel.buffers);
    instruction.numbers = std::move(numbers);
    if (!order.parallel.empty())
      instruction.size = kernel.sizes[order.parallel[0]];
    if (order.isThreaded)
      instruction.grain = order.widths[order.parallel[0]].front();
    return instruction;
  }

  Instruction control(Action kind, const Step &step) {
    Instruction instruction = start(kind, step.reads);
    instruction.index = step.index;
    for (ArrayRef<Step> block : step.blocks)
      instruction.blocks.push_back(assemble(block));
    return instruction;
  }

  void addLoop(const Step &step, Instructions &out) {
    std::optional<LoopRoutine> whole =
        sharesKernels ? std::nullopt : loopRoutine(plan, step, vectorBytes);
    if (!whole)
      return out.push_back(control(Action::Loop, step));
    Instruction instruction =
        call(Action::WholeLoop, std::move(whole->routine), whole->buffers);
    for (const Step *inner : whole->checks)
      instruction.blocks.push_back({control(Action::Check, *inner)});
    llvm::append_range(instruction.numbers, whole->saves);
    addTimed(std::move(instruction), step, out);
  }

  void add(const Step &step, Instructions &out) {
    switch (step.kind) {
    case Step::Kind::Kernels:
      for (const Kernel &kernel : step.kernels)
        addTimed(callKernel(kernel), step, out);
      return;
    case Step::Kind::Copy:
      if (!plan.isFree(step)) {
        Instruction copy = start(Action::Copy, step.reads, step.writes);
        copy.size = plan.bytesOf(step.writes[0]);
        addTimed(std::move(copy), step, out);
      }
      return;
    case Step::Kind::Save:
    case Step::Kind::Library: {
      Instruction library = start(Action::Library, step.reads, step.writes);
      library.index = step.index;
      return addTimed(std::move(library), step, out);
    }
    case Step::Kind::Check:
      return out.push_back(control(Action::Check, step));
    case Step::Kind::Derive:
      return out.push_back(control(Action::Derive, step));
    case Step::Kind::Branch:
      return out.push_back(control(plan.dtypeOf(step.reads[0]) == DType::Bool
                                       ? Action::If
                                       : Action::Case,
                                   step));
    case Step::Kind::Loop:
      return addLoop(step, out);
    }
  }

  Instructions assemble(ArrayRef<Step> steps) {
    Instructions instructions;
    for (const Step &step : steps)
      add(step, instructions);
    return instructions;
  }

  const Plan &plan;
  int64_t vectorBytes;
  bool sharesKernels;
  Profile *profile;
  exec::Listing listing;
  std::vector<Routine> routines;
  StringMap<size_t> indexOfRoutine;
};

} // namespace

Assembly assemble(const Plan &plan, int64_t vectorBytes, bool sharesKernels,
                  Profile *profile) {
  return Assembler(plan, vectorBytes, sharesKernels, profile).run();
}

} // namespace statelift::engine
