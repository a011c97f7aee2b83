#include "Engine/Rewrite/Prepare.h"

#include "Base/Fail.h"
#include "Dialect/Library/Ops.h"
#include "Dialect/Statelift/Ops.h"
#include "Engine/Rewrite/NarrowWeights.h"
#include "Engine/Rewrite/Recurrences.h"
#include "Engine/Rewrite/Rewriting.h"
#include "IR/Attributes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace statelift::engine {

using namespace hlo;

void requireSupported(func::FuncOp function) {
  require(function.getBody().hasOneBlock(), ErrorKind::Unsupported,
          "the engine needs a body of one block");
  auto requireStatic = [](ValueRange values) {
    for (Value value : values) {
      auto type = dyn_cast<RankedTensorType>(value.getType());
      require(type && type.hasStaticShape(), ErrorKind::Unsupported,
              "the engine needs static shapes, not ", value.getType());
      typicalBytes(value); // Refuses other element types, and absurd sizes.
    }
  };
  requireStatic(function.getArguments());
  SmallVector<Operation *> ops;
  function.getBody().walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops) {
    require(isa_and_present<StableHLODialect>(op->getDialect()) ||
                isa<CheckOp, SizesOp, func::ReturnOp, library::DeriveOp>(op) ||
                usesLibrary(op),
            ErrorKind::Unsupported, "the engine cannot run ", op->getName());
    require(!isa<ConstantOp>(op) || constantOf(op->getResult(0)),
            ErrorKind::Unsupported, "the engine needs dense constants");
    requireStatic(op->getResults());
  }
}

void prepare(func::FuncOp function) {
  function.getContext()->loadDialect<library::LibraryDialect>();
  resolveSizes(function);
  splitSizesOps(function);
  hoistSlices(function);
  multiplyIntegersAsFloats(function);
  hoistInvariants(function);
  avoidAppends(function);
  rewriteRecurrences(function);
  formAttention(function);
  formImageConvolutions(function);
  formContractions(function);
  narrowContractions(function);
  reformulate(function);
  hoistInvariants(function);
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  deriveValues(function);
  schedule(function);
  pairRecurrences(function);
}

} // namespace statelift::engine
