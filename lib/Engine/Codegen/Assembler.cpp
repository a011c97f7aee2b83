#include "Engine/Codegen/Assembler.h"

#include "IR/Diagnostics.h"
#include "Sizes/SizeProgramBuilder.h"

namespace statelift::engine {
namespace {

using exec::Instruction;
using Instructions = std::vector<Instruction>;
using Action = Instruction::Kind;

/// Returns whether the function may be compiled again and again with other
/// fixed sizes. Its routines must then serve those compiles too.
bool hasPassingSizes(const Plan &plan) {
  Sizes open = SizeSpace::find() ? SizeSpace::current().openSizes() : Sizes();
  return open.empty() || llvm::any_of(open, std::mem_fn(&Size::isFixed)) ||
         llvm::any_of(plan.checks, [](const exec::Check &check) {
           return check.guess.has_value();
         });
}

class Assembler {
public:
  Assembler(const Plan &plan, int64_t vectorBytes, FreeNumbers free,
            Profile *profile)
      : plan(plan), vectorBytes(vectorBytes), free(free), profile(profile) {}

  Assembly run() {
    // They come first, so that an epilogue's index is that of its routine.
    for (const Kernel &activation : plan.activations)
      routines.push_back(activationRoutine(activation, vectorBytes));
    listing.instructions = assemble(plan.steps);
    listing.libraryCalls = plan.libraryCalls;
    listing.checks = plan.checks;
    listing.derivations = plan.derivations;
    listing.constants = plan.constantValues;
    listing.temporaries = plan.temporaries;
    decodeListing();
    return {std::move(listing), std::move(routines)};
  }

private:
  /// Replaces each size in the listing by its sample. In general code, an open
  /// one also gets the steps that compute it.
  void decodeListing() {
    // The routines' numbers are not encoded, since a constant may have any
    // bits.
    listing.numbers.resize(numbers.size());
    SizeProgramBuilder builder;
    size_t position = 0;
    exec::visitSizes(listing, [&](int64_t &number) {
      Size size = position < numbers.size() ? numbers[position]
                                            : SizeSpace::decode(number);
      number = size.sample();
      if (free != FreeNumbers::None && !size.isFixed())
        listing.openNumbers.push_back({position, builder.registerOf(size)});
      ++position;
    });
    listing.sizeProgram = std::move(builder.program);
  }

  Instruction start(Action kind, ArrayRef<Cell> first,
                    ArrayRef<Cell> second = {}) {
    Instruction instruction{kind, listing.operands.size()};
    for (Cell cell : llvm::concat<const Cell>(first, second))
      listing.operands.push_back(plan.buffers[plan.bufferOfCell[cell]]);
    return instruction;
  }

  Instruction call(Action kind, Routine routine, ArrayRef<Cell> buffers) {
    Instruction instruction = start(kind, buffers);
    instruction.numbers = numbers.size();
    llvm::append_range(numbers, llvm::make_pointee_range(routine.freeNumbers));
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
    auto order = std::make_shared<LoopOrder>(kernel, vectorBytes, free);
    Instruction instruction =
        call(Action::Kernel, kernelRoutine(kernel, order), kernel.buffers);
    if (!order->parallel.empty())
      instruction.size = SizeSpace::encode(kernel.sizes[order->parallel[0]]);
    instruction.grain = SizeSpace::encode(order->grain);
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
        loopRoutine(plan, step, vectorBytes, free);
    if (!whole)
      return out.push_back(control(Action::Loop, step));
    Instruction instruction =
        call(Action::WholeLoop, std::move(whole->routine), whole->buffers);
    for (const Step *inner : whole->checks)
      instruction.blocks.push_back({control(Action::Check, *inner)});
    llvm::append_range(instruction.saves, whole->saves);
    addTimed(std::move(instruction), step, out);
    if (step.isBesidePrevious)
      runLastTwoTogether(out);
  }

  /// Only a whole loop without saves leaves the walker as it is.
  static void runLastTwoTogether(Instructions &out) {
    Instructions pair(out.end() - 2, out.end());
    if (llvm::all_of(pair, [](const Instruction &loop) {
          return loop.kind == Action::WholeLoop && loop.saves.empty();
        })) {
      out.pop_back();
      out.back() = {.kind = Action::Together, .blocks = {std::move(pair)}};
    }
  }

  void add(const Step &step, Instructions &out) {
    switch (step.kind) {
    case Step::Kind::Kernels:
      for (const Kernel &kernel : step.kernels)
        addTimed(callKernel(kernel), step, out);
      return;
    case Step::Kind::Copy: {
      Instruction copy = start(Action::Copy, step.reads, step.writes);
      copy.size = SizeSpace::encode(plan.bytesOf(step.writes[0]));
      return addTimed(std::move(copy), step, out);
    }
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
  FreeNumbers free;
  Profile *profile;
  exec::Listing listing;
  Sizes numbers;
  std::vector<Routine> routines;
  StringMap<size_t> indexOfRoutine;
};

} // namespace

Assembly assemble(const Plan &plan, int64_t vectorBytes, bool sharesKernels,
                  Profile *profile) {
  FreeNumbers free = !sharesKernels          ? FreeNumbers::None
                     : hasPassingSizes(plan) ? FreeNumbers::All
                                             : FreeNumbers::Open;
  return Assembler(plan, vectorBytes, free, profile).run();
}

} // namespace statelift::engine
