// The number of rows that tf.Where gives depends on data, which keeps it and
// the loops around it on the host. A reduction over those rows has a static
// shape again. So it can take a row for every element, with the reduction's
// identity in the rows of the elements that are zero.
//
// Outside a loop the host kernel is left to do it, since it skips zeros faster.

#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

namespace statelift {

#define GEN_PASS_DEF_MASKREDUCEDPOSITIONS
#include "Transforms/Passes.h.inc"

namespace {

/// Returns the identity of `op` on int64, if it is a reduction of a matrix's
/// rows that has one.
std::optional<int64_t> identityOverRows(Operation *op) {
  std::optional<int64_t> identity =
      llvm::StringSwitch<std::optional<int64_t>>(tf::opName(op))
          .Case("Max", INT64_MIN)
          .Case("Min", INT64_MAX)
          .Case("Sum", 0)
          .Default(std::nullopt);
  if (!identity || op->getNumOperands() != 2)
    return std::nullopt;
  auto constant = op->getOperand(1).getDefiningOp<tf::ConstOp>();
  auto axes =
      constant ? dyn_cast<DenseIntElementsAttr>(constant.getValue()) : nullptr;
  auto isRows = [](const APInt &axis) { return axis == 0 || -axis == 2; };
  return axes && llvm::any_of(axes, isRows) ? identity : std::nullopt;
}

Value emitMaskedPositions(Operation *where, int64_t filler) {
  OpBuilder builder(where);
  auto emit = [&](StringRef op, ValueRange operands, unsigned bits = 64,
                  ArrayRef<NamedAttribute> attributes = {}) -> Value {
    return tf::create(builder, where->getLoc(), op, operands,
                      UnrankedTensorType::get(builder.getIntegerType(bits)),
                      attributes)
        ->getResult(0);
  };
  auto number = [&](int64_t value) {
    return tf::scalar(builder, where->getLoc(),
                      builder.getI64IntegerAttr(value));
  };
  Value mask = where->getOperand(0);
  if (!getElementTypeOrSelf(mask).isInteger(1))
    mask = emit("NotEqual",
                {mask, tf::create(builder, where->getLoc(), "ZerosLike", mask,
                                  mask.getType())
                           ->getResult(0)},
                1);
  Value count = emit("Size", mask);
  Value column = emit("Pack", {count, number(1)});
  Value flat =
      emit("Reshape", {emit("Range", {number(0), count, number(1)}), column});
  // An empty axis must not become a divisor of zero.
  Value shape = emit("Maximum", {emit("Shape", mask), number(1)});
  Value strides = emit("Cumprod", {shape, number(0)}, 64,
                       {{"exclusive", builder.getBoolAttr(true)},
                        {"reverse", builder.getBoolAttr(true)}});
  Value positions =
      emit("TruncateMod", {emit("TruncateDiv", {flat, strides}), shape});
  return emit("SelectV2",
              {emit("Reshape", {mask, column}, 1), positions, number(filler)});
}

bool isInLoop(Operation *op) {
  while (op && !isRegionLoop(op))
    op = op->getParentOp();
  return op != nullptr;
}

struct MaskReducedPositions
    : impl::MaskReducedPositionsBase<MaskReducedPositions> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (tf::opName(op) != "Where" || op->getNumOperands() != 1 ||
          op->getNumResults() != 1 || !isInLoop(op) ||
          !llvm::all_of(op->getUsers(), [](Operation *user) {
            return identityOverRows(user).has_value();
          }))
        return;
      for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
        use.set(emitMaskedPositions(
            op, identityOverRows(use.getOwner()).value_or(0)));
      op->erase();
    });
  }
};

} // namespace
} // namespace statelift
