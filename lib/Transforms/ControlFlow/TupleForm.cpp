#include "Transforms/ControlFlow/TupleForm.h"

#include "Dialect/TF/ControlFlow.h"
#include "Transforms/ControlFlow/HloForm.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

Value pack(Operation *before, ValueRange values) {
  OpBuilder builder(before);
  return builder
      .create(before->getLoc(), builder.getStringAttr("mhlo.tuple"), values,
              builder.getTupleType(values.getTypes()))
      ->getResult(0);
}

SmallVector<Value> unpack(Operation *before, Value tuple) {
  OpBuilder builder(before);
  SmallVector<Value> values;
  for (auto [index, type] : llvm::enumerate(cast<TupleType>(tuple.getType())))
    values.push_back(
        builder
            .create(before->getLoc(),
                    builder.getStringAttr("mhlo.get_tuple_element"), tuple,
                    type,
                    {{"index",
                      builder.getI32IntegerAttr(static_cast<int32_t>(index))}})
            ->getResult(0));
  return values;
}

/// Replaces the arguments of `region` by one of the type of `tuple`, and its
/// uses of `values` by that argument's elements.
void takeTuple(Region &region, Value tuple, ValueRange values) {
  Block &block = region.front();
  unsigned count = block.getNumArguments();
  Value argument = block.addArgument(tuple.getType(), tuple.getLoc());
  replaceCaptures(region, values, unpack(&block.front(), argument));
  block.eraseArguments(0, count);
}

void yieldTuple(Region &region) {
  Operation &yield = region.front().back();
  yield.setOperands(pack(&yield, yield.getOperands()));
}

} // namespace

SmallVector<Value>
convertToTuples(Operation *op,
                const std::optional<SmallVector<Value>> &inputs) {
  SmallVector<Value> operands;
  if (tf::isLoop(op)) {
    operands.push_back(pack(op, op->getOperands()));
    for (Region &region : op->getRegions())
      takeTuple(region, operands[0], SmallVector<Value>(region.getArguments()));
    yieldTuple(op->getRegion(1));
  } else {
    operands.push_back(op->getOperand(0));
    Value shared = inputs ? pack(op, *inputs) : nullptr;
    for (Region &branch : op->getRegions()) {
      SmallVector<Value> values = inputs ? *inputs : capturesOf(branch);
      operands.push_back(shared ? shared : pack(op, values));
      takeTuple(branch, operands.back(), values);
    }
    // An mhlo.case returns its results without a tuple.
    if (isa<tf::CaseRegionOp>(op))
      return moveToDialect(op, "mhlo", operands, op->getResultTypes())
          ->getResults();
    llvm::for_each(op->getRegions(), yieldTuple);
  }
  Type tuple = TupleType::get(op->getContext(), op->getResultTypes());
  return unpack(op, moveToDialect(op, "mhlo", operands, tuple)->getResult(0));
}

} // namespace statelift
