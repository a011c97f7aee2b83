// Lays a function out as steps. Wherever a value must be in a certain buffer,
// or is about to be overwritten, it is first copied. That is always right, and
// assignBuffers then removes the copies that are not needed.

#include "Engine/Plan/Plan.h"

#include "Dialect/Statelift/Guess.h"
#include "Dialect/Statelift/Ops.h"
#include "Engine/Plan/LibraryCalls.h"
#include "Engine/Plan/Recipe.h"
#include "Engine/Rewrite/Recurrences.h"
#include "Engine/Rewrite/Rewriting.h"
#include "mlir/Transforms/RegionUtils.h"

namespace statelift::engine {
namespace {

using namespace hlo;
using Steps = std::vector<Step>;

bool fitsIn(Value result, Value argument) {
  return dtypeOf(result) == dtypeOf(argument) &&
         sizesOf(result) == sizesOf(argument);
}

class Planner {
public:
  Planner(func::FuncOp function, bool isSpecialized)
      : function(function), isSpecialized(isSpecialized), fusion(function) {}

  Plan run(bool savesAllWrites) {
    plan.arguments = define(function.getArguments());
    std::vector<std::pair<unsigned, unsigned>> donations;
    for (auto [index, argument] : llvm::enumerate(plan.arguments)) {
      std::optional<unsigned> result = aliasedResult(function, index);
      plan.isDonated.push_back(
          result && fitsIn(function.front().back().getOperand(*result),
                           function.getArgument(index)));
      if (!plan.isDonated.back())
        continue;
      donations.emplace_back(index, *result);
      cells[function.getArgument(index)] = copies(argument, plan.steps)[0];
    }
    plan.results = planBlock(function.front(), plan.steps);
    for (auto [argument, result] : donations) {
      plan.ties.emplace_back(plan.arguments[argument], plan.results[result]);
      noteReplacement(function.front(), result, argument);
    }
    mergeKernels(plan);
    joinLibraryCalls(plan);
    assignBuffers(plan, savesAllWrites);
    return std::move(plan);
  }

private:
  Cell newCell(Value value) {
    plan.valueOfCell.push_back(value);
    plan.typeOfCell.push_back(
        {dtypeOf(value), bytesOf(value), typicalBytes(value)});
    return plan.valueOfCell.size() - 1;
  }

  SmallVector<Cell> define(ValueRange values) {
    return llvm::map_to_vector(
        values, [&](Value value) { return cells[value] = newCell(value); });
  }

  SmallVector<Cell> cellsOf(ValueRange values) const {
    return llvm::map_to_vector(
        values, [&](Value value) { return cells.at(storageOf(value)); });
  }

  SmallVector<Cell> copies(ArrayRef<Cell> sources, Steps &steps) {
    return llvm::map_to_vector(sources, [&](Cell source) {
      Cell copy = newCell(plan.valueOfCell[source]);
      steps.push_back({Step::Kind::Copy, {source}, {copy}});
      return copy;
    });
  }

  void tie(ArrayRef<Cell> a, ArrayRef<Cell> b) {
    for (auto [first, second] : llvm::zip_equal(a, b))
      plan.ties.emplace_back(first, second);
  }

  void noteReplacement(Block &block, unsigned result, unsigned argument) {
    plan.replaces[cellsOf(block.back().getOperand(result))[0]] =
        cells.at(block.getArgument(argument));
  }

  void planOps(Block &block, Steps &steps) {
    for (Operation &op : block.without_terminator())
      if (op.getNumResults() != 1 || !fusion.isFused(op.getResult(0)))
        planOp(&op, steps);
  }

  /// Returns copies of what the block returns.
  SmallVector<Cell> planBlock(Block &block, Steps &steps) {
    planOps(block, steps);
    return copies(cellsOf(block.back().getOperands()), steps);
  }

  void planOp(Operation *op, Steps &steps) {
    if (auto loop = dyn_cast<WhileOp>(op))
      return planLoop(loop, steps);
    if (isa<IfOp, CaseOp>(op))
      return planBranches(op, steps);
    if (auto derive = dyn_cast<library::DeriveOp>(op))
      return planDerivation(derive, steps);
    if (auto check = dyn_cast<CheckOp>(op))
      return planCheck(check, steps);
    if (isa<ConstantOp>(op) && !isRealSplat(op->getResult(0))) {
      plan.constants.push_back(define(op->getResults())[0]);
      plan.constantValues.push_back(
          exec::internConstant(toTensor(constantOf(op->getResult(0))).bytes()));
    } else if (isIdlePad(op)) {
      steps.push_back({Step::Kind::Copy, cellsOf(op->getOperand(0)),
                       define(op->getResults())});
    } else if (usesLibrary(op)) {
      steps.push_back(
          {.kind = Step::Kind::Library,
           .reads = cellsOf(op->getOperands()),
           .writes = define(op->getResults()),
           .index = static_cast<unsigned>(plan.libraryCalls.size())});
      plan.libraryCalls.push_back(libraryCallFor(op));
    } else {
      planKernels(op, steps);
    }
  }

  /// Whether `op` pads a stored value by open widths that are all zero in the
  /// one call that the code is for. As a copy, it will usually cost nothing.
  bool isIdlePad(Operation *op) const {
    return isSpecialized && isa<PadOp>(op) &&
           cells.contains(storageOf(op->getOperand(0))) &&
           !fusion.isFused(storageOf(op->getOperand(0))) &&
           sizesOf(op->getOperand(0)).samples() ==
               sizesOf(op->getResult(0)).samples();
  }

  void planCheck(CheckOp op, Steps &steps) {
    steps.push_back({.kind = Step::Kind::Check,
                     .reads = cellsOf(op->getOperands()),
                     .index = static_cast<unsigned>(plan.checks.size())});
    exec::Check &check = plan.checks.emplace_back(op.getMessage().str());
    for (Value witness : op.getWitnesses())
      check.witnesses.push_back(dtypeOf(witness));
    check.guess = guessOf(op);
  }

  void planDerivation(library::DeriveOp op, Steps &steps) {
    SetVector<Value> sources;
    getUsedValuesDefinedAbove(op.getBody(), sources);
    require(llvm::all_of(sources, isWeight), ErrorKind::Unsupported,
            "the engine derives only from constants and unwritten arguments");
    Step step{.kind = Step::Kind::Derive,
              .reads = cellsOf(sources.getArrayRef()),
              .writes = define(op.getResults()),
              .index = static_cast<unsigned>(plan.derivations.size())};
    exec::Derivation &derivation =
        plan.derivations.emplace_back(recipes.write(op, sources.getArrayRef()),
                                      sources.size(), std::ssize(plan.derived));
    for (Cell result : step.writes) {
      plan.derived.push_back(result);
      derivation.resultBytes.push_back(plan.bytesOf(result).pin());
    }
    step.yields.push_back(
        planBlock(op.getBody().front(), step.blocks.emplace_back()));
    tie(step.yields.back(), step.writes);
    steps.push_back(std::move(step));
  }

  void planKernels(Operation *op, Steps &steps) {
    Step step{.kind = Step::Kind::Kernels};
    if (isa<DynamicUpdateSliceOp, ScatterOp>(op)) {
      step.reads = copies(cellsOf(op->getOperand(0)), steps);
      step.overwritable = step.reads;
      step.writes = define(op->getResults());
      tie(step.reads, step.writes);
      step.indices = cellsOf(fusion.storedIndicesOf(op));
      step.reads.append(step.indices);
    } else {
      step.writes = define(op->getResults());
    }
    step.kernels = buildKernels(op, fusion, cells);
    step.writesAll =
        !isa<DynamicUpdateSliceOp, ScatterOp, ConcatenateOp, PadOp, ComplexOp>(
            op);
    step.addLoadsOfKernels();
    steps.push_back(std::move(step));
  }

  void planBranches(Operation *op, Steps &steps) {
    Step step{Step::Kind::Branch, cellsOf(op->getOperands()),
              define(op->getResults())};
    for (Region &branch : op->getRegions()) {
      step.yields.push_back(
          planBlock(branch.front(), step.blocks.emplace_back()));
      tie(step.yields.back(), step.writes);
    }
    steps.push_back(std::move(step));
  }

  void planLoop(WhileOp loop, Steps &steps) {
    Step step{.kind = Step::Kind::Loop};
    step.isBesidePrevious =
        canRunBesidePrevious(loop) && !steps.back().isBesidePrevious;
    step.initial = copies(cellsOf(loop.getInput()), steps);
    // The copies go ahead of both loops. All that this one reads or carries is
    // then live during the other.
    if (step.isBesidePrevious) {
      auto firstCopy = steps.end() - std::ssize(step.initial);
      std::rotate(firstCopy - 1, firstCopy, steps.end());
    }
    step.arguments = define(loop.getCond().getArguments());
    step.blocks.resize(2);
    planOps(loop.getCond().front(), step.blocks[0]);
    step.reads = cellsOf(loop.getCond().front().back().getOperands());
    for (auto [argument, copy] :
         llvm::zip(loop.getBody().getArguments(),
                   copies(step.arguments, step.blocks[1])))
      cells[argument] = copy;
    step.yields.push_back(planBlock(loop.getBody().front(), step.blocks[1]));
    for (unsigned index = 0; index < loop.getNumResults(); ++index)
      noteReplacement(loop.getBody().front(), index, index);
    step.writes = define(loop.getResults());
    for (ArrayRef<Cell> carried : {step.initial, step.yields[0], step.writes})
      tie(carried, step.arguments);
    steps.push_back(std::move(step));
  }

  func::FuncOp function;
  bool isSpecialized;
  Fusion fusion;
  RecipeWriter recipes;
  Plan plan;
  DenseMap<Value, Cell> cells;
};

void addReads(const Steps &block, std::vector<int> &numReads) {
  for (const Step &step : block) {
    for (Cell cell : step.reads)
      ++numReads[cell];
    for (const Steps &inner : step.blocks)
      addReads(inner, numReads);
  }
}

} // namespace

std::vector<int> countReads(const Plan &plan) {
  std::vector<int> numReads(plan.valueOfCell.size());
  addReads(plan.steps, numReads);
  return numReads;
}

void Step::addLoadsOfKernels() {
  for (const Kernel &kernel : kernels) {
    for (size_t index = kernel.stores.size(); index < kernel.buffers.size();
         ++index) {
      reads.push_back(kernel.buffers[index]);
      if (writesAll && kernel.canOverwrite(index))
        overwritable.push_back(reads.back());
    }
  }
}

Plan planFunction(func::FuncOp function, bool savesAllWrites,
                  bool isSpecialized) {
  return Planner(function, isSpecialized).run(savesAllWrites);
}

} // namespace statelift::engine
