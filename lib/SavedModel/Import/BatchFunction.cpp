// A BatchFunction becomes a Batch, a call and an Unbatch for each result. The
// padding to an allowed size is kept, since a function that was made for a TPU
// may work at no other size.

#include "SavedModel/Import/BatchFunction.h"

#include "Dialect/TF/OpView.h"
#include "Text/Llvm.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {
namespace {

using Values = SmallVector<Value>;

/// Calls the op's function on `inputs`, and on the tensors that it captures.
Values call(const tf::NodeBuilder &b, Operation *op, ValueRange inputs) {
  Values operands(op->getOperands());
  llvm::copy(inputs, operands.begin());
  return tf::create(b.builder, b.loc, "StatefulPartitionedCall", operands,
                    op->getResultTypes(), {{"f", op->getAttr("f")}})
      ->getResults();
}

Value rowsOf(const tf::NodeBuilder &b, Value x) {
  return b.apply("StridedSlice",
                 {b.op("Shape", x, b.builder.getI32Type()), b.vector(0),
                  b.vector(1), b.vector(1)},
                 {{"shrink_axis_mask", b.builder.getI64IntegerAttr(1)}});
}

/// Emits a loop that applies `body` to `initial` `trips` times.
Values repeat(const tf::NodeBuilder &b, Value trips, Values initial,
              function_ref<Values(Value, ValueRange)> body) {
  initial.push_back(b.apply("Identity", b.integer(0)));
  Values::size_type count = initial.size();
  SmallVector<Type> types(ValueRange(initial).getTypes());
  OperationState state(b.loc, tf::WhileRegionOp::getOperationName(), initial,
                       types, {{"is_stateless", b.builder.getBoolAttr(false)}});
  auto fill = [&](function_ref<Values(Value, ValueRange)> build) {
    OpBuilder::InsertionGuard guard(b.builder);
    ValueRange carried = b.builder
                             .createBlock(state.addRegion(), {}, types,
                                          SmallVector(count, b.loc))
                             ->getArguments();
    tf::YieldOp::create(b.builder, b.loc,
                        build(carried.back(), carried.drop_back()));
  };
  fill([&](Value trip, ValueRange) {
    return Values{tf::toPredicate(
        b.builder, b.op("Less", {trip, trips}, b.builder.getI1Type()))};
  });
  fill([&](Value trip, ValueRange carried) {
    Values next = body(trip, carried);
    next.push_back(b.apply("AddV2", {trip, b.integer(1)}));
    return next;
  });
  return b.builder.create(state)->getResults().drop_back();
}

/// Calls the function on `most` rows at a time. The inputs have fewer rows than
/// that, or a multiple of it.
Values callInParts(const tf::NodeBuilder &b, Operation *op, ValueRange inputs,
                   int32_t most) {
  Value total = rowsOf(b, inputs[0]);
  Value step = b.integer(most);
  Value trips = b.apply("FloorDiv",
                        {b.apply("AddV2", {total, b.integer(most - 1)}), step});
  Value firstRows = b.apply(
      "Range", {b.integer(0), b.apply("Minimum", {total, step}), b.integer(1)});
  auto dtypeOf = [](Type type) {
    return NamedAttribute("element_dtype",
                          TypeAttr::get(getElementTypeOrSelf(type)));
  };
  Values lists;
  for (Type type : op->getResultTypes())
    lists.push_back(b.op("TensorListReserve", {b.integer(-1), trips},
                         tf::VariantType::get(b.loc.getContext(), {}),
                         dtypeOf(type)));
  lists = repeat(b, trips, lists, [&](Value trip, ValueRange carried) {
    Value rows = b.apply("AddV2", {firstRows, b.apply("Mul", {trip, step})});
    Values parts;
    for (Value input : inputs)
      parts.push_back(b.apply("GatherV2", {input, rows, b.integer(0)}));
    Values next;
    for (auto [list, part] : llvm::zip(carried, call(b, op, parts)))
      next.push_back(b.apply("TensorListSetItem", {list, trip, part},
                             dtypeOf(part.getType())));
    return next;
  });
  Values results;
  Type lengths = UnrankedTensorType::get(b.builder.getI64Type());
  for (auto [list, type] : llvm::zip(lists, op->getResultTypes()))
    results.push_back(tf::create(b.builder, b.loc, "TensorListConcat", list,
                                 {type, lengths}, dtypeOf(type))
                          ->getResult(0));
  return results;
}

} // namespace

SmallVector<Value> expandBatchFunction(const tf::NodeBuilder &b,
                                       Operation *op) {
  tf::OpView view(op);
  auto batchedTypes = op->getAttrOfType<ArrayAttr>("Tin");
  require(batchedTypes && !batchedTypes.empty() && op->getNumOperands() > 0 &&
              op->hasAttrOfType<FlatSymbolRefAttr>("f"),
          ErrorKind::DamagedFile, "it lacks its function or its inputs");
  int64_t limit = view.intAttr("max_batch_size");
  Shape allowed = view.intsAttr("allowed_batch_sizes");
  require(
      llvm::all_of(allowed,
                   [](int64_t size) { return 0 < size && size <= INT32_MAX; }),
      ErrorKind::DamagedFile, "an allowed batch size is out of range");

  ValueRange inputs = op->getOperands().take_front(batchedTypes.size());
  SmallVector<Type> types(inputs.getTypes());
  types.append(2, UnrankedTensorType::get(b.builder.getI64Type()));
  ValueRange batch =
      tf::create(b.builder, b.loc, "Batch", inputs, types,
                 {{"max_batch_size", view.attr("max_batch_size")},
                  {"allowed_batch_sizes", view.attr("allowed_batch_sizes")}})
          ->getResults();
  ValueRange padded = batch.drop_back(2);
  Values results =
      allowed.empty() || allowed.back() >= limit
          ? call(b, op, padded)
          : callInParts(b, op, padded, static_cast<int32_t>(allowed.back()));
  Value rows = rowsOf(b, padded[0]);
  for (Value &result : results)
    result =
        b.apply("Unbatch", {result, batch[padded.size()], batch.back(), rows});
  return results;
}

} // namespace statelift
