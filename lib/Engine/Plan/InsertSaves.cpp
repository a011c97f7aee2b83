// A partial write has only its windows saved, so that a sparse update still
// costs only its rows. Any other write has the whole variable saved, once in a
// call.

#include "Engine/Plan/InsertSaves.h"

#include "Engine/Plan/LibraryCalls.h"

namespace statelift::engine {
namespace {

class SaveInserter {
public:
  SaveInserter(Plan &plan, const Lifetimes &lifetimes, Time end)
      : plan(plan), lifetimes(lifetimes), end(end) {}

  void visit(std::vector<Step> &steps) {
    std::vector<Step> all;
    for (Step &step : steps) {
      for (std::vector<Step> &block : step.blocks)
        visit(block);
      if (step.blocks.empty())
        for (Cell cell : step.writes)
          if (std::optional<unsigned> argument = exposedArgument(cell))
            all.push_back(saveBefore(step, cell, *argument));
      all.push_back(std::move(step));
    }
    steps = std::move(all);
  }

private:
  /// Returns the argument that writing `cell` overwrites, if the call may still
  /// fail afterwards.
  std::optional<unsigned> exposedArgument(Cell cell) const {
    const exec::Buffer &buffer = plan.buffers[plan.bufferOfCell[cell]];
    if (buffer.home != exec::Buffer::Home::Caller || buffer.bytes == 0 ||
        buffer.position >= std::ssize(plan.arguments) ||
        lifetimes.written[cell] >= end)
      return std::nullopt;
    return buffer.position;
  }

  Step saveBefore(const Step &write, Cell cell, unsigned argument) {
    Step save{.kind = Step::Kind::Save,
              .reads = {cell},
              .index = static_cast<unsigned>(plan.libraryCalls.size())};
    save.reads.append(write.indices);
    if (write.indices.empty())
      plan.libraryCalls.emplace_back(exec::SaveAll{argument});
    else
      plan.libraryCalls.emplace_back(
          saveOfWindows(argument, plan.valueOfCell[cell].getDefiningOp()));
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
