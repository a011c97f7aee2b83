#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_WRAPINGRAPHS
#include "Transforms/Passes.h.inc"

namespace {

bool isGraph(Block &body) {
  return llvm::hasNItems(body, 2) && isa<executor::GraphOp>(body.front()) &&
         llvm::equal(body.front().getResults(), body.back().getOperands());
}

void wrap(Block &body) {
  Operation &terminator = body.back();
  Location loc = terminator.getLoc();
  SmallVector<Type> types(terminator.getOperandTypes());
  OpBuilder builder(&terminator);
  auto graph = executor::GraphOp::create(builder, loc, types);
  builder.createBlock(&graph.getBody());
  auto island = executor::IslandOp::create(
      builder, loc, types, builder.getType<executor::ControlType>(), {});
  executor::FetchOp::create(builder, loc, island->getResults());
  Block *inner = builder.createBlock(&island.getBody());
  inner->getOperations().splice(inner->end(), body.getOperations(),
                                body.begin(), graph->getIterator());
  executor::YieldOp::create(builder, loc, terminator.getOperands());
  terminator.setOperands(graph.getResults());
}

struct WrapInGraphs : impl::WrapInGraphsBase<WrapInGraphs> {
  void runOnOperation() override {
    for (func::FuncOp function : hostFunctions(getOperation()))
      if (function.getBody().hasOneBlock() && !isGraph(function.front()))
        wrap(function.front());
  }
};

} // namespace
} // namespace statelift
