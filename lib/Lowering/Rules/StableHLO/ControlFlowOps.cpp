#include "Evaluator/SizeFolding.h"
#include "Lowering/Rules/StableHLO/Interpreter.h"

namespace statelift::lowering::stablehlo {
namespace {

void requireAlike(const Exprs &a, const Exprs &b) {
  require(a.size() == b.size(), ErrorKind::DamagedFile,
          "its regions give different numbers of values");
  for (auto [x, y] : llvm::zip(a, b))
    require(x.dtype() == y.dtype() && x.sizes() == y.sizes(), "a value is ",
            x.dtype(), " of shape ", x.sizes(), " on one path, and ", y.dtype(),
            " of shape ", y.sizes(), " on another");
}

/// An index that is out of range takes the last branch.
Exprs branch(Instruction &n, const Expr &index) {
  Emitter &emit = n.emit;
  require(index.dtype() == DType::Int32 && index.rank() == 0 &&
              !n.op.regions.empty(),
          ErrorKind::DamagedFile,
          "it needs branches, and a scalar to choose by");
  // This leaves out the branches for other platforms, whose ops we may lack.
  int64_t last = std::ssize(n.op.regions) - 1;
  if (std::optional<Sizes> known = sizesIn(index.value());
      known && known->isFixed()) {
    int64_t taken = known->front().pin();
    return n.run(taken < 0 || taken > last ? last : taken, {});
  }

  // The results' types are known only once the branches are lowered.
  auto draft =
      hlo::CaseOp::create(emit.builder, emit.loc, {}, index.value(), last + 1);
  Exprs first;
  for (Region &region : draft.getBranches())
    emit.fill(region, {}, [&](const Exprs &) {
      Exprs results = n.run(region.getRegionNumber(), {});
      if (region.getRegionNumber() == 0)
        first = results;
      requireAlike(first, results);
      return results;
    });
  auto typed = hlo::CaseOp::create(emit.builder, emit.loc,
                                   ValueRange(parts(first)).getTypes(),
                                   index.value(), last + 1);
  for (auto [to, from] : llvm::zip(typed.getBranches(), draft.getBranches()))
    to.takeBody(from);
  draft.erase();
  return emit.regroup(typed.getResults(), first);
}

/// JAX carries weights and open sizes around a loop unchanged. They are taken
/// from outside instead, so that what is known of them still is.
Exprs loop(Instruction &n) {
  const vhlo::Block &body = n.region(1);
  require(!body.ops.empty() &&
              body.ops.back().operands.size() == n.operands.size(),
          ErrorKind::DamagedFile, "its body does not give what it carries");
  SmallVector<size_t> changing;
  for (auto [index, next] : llvm::enumerate(body.ops.back().operands))
    if (next != body.arguments.first + index)
      changing.push_back(index);
  auto carriedOf = [&](const Exprs &all) {
    Exprs carried;
    for (size_t index : changing)
      carried.push_back(all[index]);
    return carried;
  };
  auto allOf = [&](const Exprs &carried) {
    Exprs all = n.operands;
    for (auto [index, value] : llvm::zip(changing, carried))
      all[index] = value;
    return all;
  };
  return allOf(n.emit.iterate(
      carriedOf(n.operands),
      [&](const Exprs &carried) {
        Exprs tested = n.run(0, allOf(carried));
        require(tested.size() == 1 && tested[0].dtype() == DType::Bool &&
                    tested[0].rank() == 0,
                ErrorKind::DamagedFile, "its condition is not one bool");
        return tested[0];
      },
      [&](const Exprs &carried) {
        Exprs next = carriedOf(n.run(1, allOf(carried)));
        requireAlike(carried, next);
        return next;
      }));
}

} // namespace

void addControlFlowOps(Formulas &ops) {
  ops.add("call", [](Instruction &n) {
    return n.interpreter.call(n.attributes.string("callee"), n.operands);
  });
  ops.add("case", [](Instruction &n) { return branch(n, n[0]); });
  ops.add("if", [](Instruction &n) {
    return branch(n, convert(~n[0], DType::Int32));
  });
  ops.add("while", loop);
  ops.add("after_all create_token",
          [](Instruction &n) { return n.interpreter.token(); });
  // These only advise XLA. The casts lead to and from Shardy's ops.
  ops.add("optimization_barrier sdy.sharding_constraint sdy.reshard "
          "builtin.unrealized_conversion_cast",
          [](Instruction &n) { return n.operands; });
}

} // namespace statelift::lowering::stablehlo
