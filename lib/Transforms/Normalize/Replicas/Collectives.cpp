#include "Transforms/Normalize/Replicas/Collectives.h"

#include "Dialect/TF/NodeBuilder.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

namespace statelift {
namespace {

using Values = SmallVector<Value>;
using Rows = SmallVector<SmallVector<size_t>>;

bool isAllReduce(StringRef name) {
  return name == "CrossReplicaSum" || name == "XlaAllReduce";
}

/// Returns the op's second operand if it is a constant of integers.
DenseIntElementsAttr tableOf(Operation *op) {
  auto constant =
      op->getNumOperands() < 2
          ? nullptr
          : tf::stripIdentities(op->getOperand(1)).getDefiningOp<tf::ConstOp>();
  return constant ? dyn_cast<DenseIntElementsAttr>(constant.getValue())
                  : nullptr;
}

/// Returns the rows of the op's second operand, which hold replicas' numbers.
FailureOr<Rows> rowsOf(Operation *op, size_t replicas) {
  DenseIntElementsAttr table = tableOf(op);
  if (!table || (table.getType().getRank() != 2 && !table.empty()))
    return op->emitError() << tf::opName(op)
                           << " needs a constant matrix of replicas";
  if (static_cast<size_t>(table.size()) > 2 * replicas)
    return op->emitError() << tf::opName(op) << " names more replicas than the "
                           << replicas << " that run it";
  Rows rows;
  for (auto [index, number] : llvm::enumerate(table)) {
    if (number.uge(replicas))
      return op->emitError()
             << tf::opName(op) << " names replica "
             << llvm::toString(number, 10, /*Signed=*/true)
             << ", but the number of replicas is " << replicas
             << "; call it inside the replicated function, with its replicas";
    if (index % table.getType().getDimSize(1) == 0)
      rows.emplace_back();
    rows.back().push_back(number.getZExtValue());
  }
  return rows;
}

FailureOr<Rows> groupsOf(Operation *op, size_t replicas) {
  FailureOr<Rows> groups = rowsOf(op, replicas);
  if (failed(groups))
    return failure();
  // No groups stand for one group of all.
  if (groups->empty())
    return Rows{llvm::to_vector(llvm::seq(replicas))};
  SmallVector<int> counts(replicas);
  for (ArrayRef<size_t> group : *groups)
    for (size_t replica : group)
      ++counts[replica];
  if (!llvm::all_of(counts, [](int count) { return count == 1; }))
    return op->emitError() << tf::opName(op) << " needs each of the "
                           << replicas << " replicas to be in one group";
  return groups;
}

FailureOr<Value> reduce(const tf::NodeBuilder &b, Operation *op,
                        ValueRange terms) {
  auto attribute = op->getAttrOfType<StringAttr>("reduce_op");
  StringRef kind = attribute ? attribute.getValue() : "Add";
  if (kind == "Add")
    return b.apply("AddN", terms);
  if (kind == "Mean") {
    Value count = b.op("Cast", b.integer(static_cast<int32_t>(terms.size())),
                       getElementTypeOrSelf(terms[0]));
    return b.apply("Div", {b.apply("AddN", terms), count});
  }
  StringRef combiner = llvm::StringSwitch<StringRef>(kind)
                           .Case("Min", "Minimum")
                           .Case("Max", "Maximum")
                           .Case("Mul", "Mul")
                           .Default("");
  if (combiner.empty())
    return op->emitError() << "there is no reduce_op '" << kind << "'";
  Value result = terms[0];
  for (Value term : terms.drop_front())
    result = b.apply(combiner, {result, term});
  return result;
}

Values split(const tf::NodeBuilder &b, Value x, Value axis, size_t count) {
  Type type = UnrankedTensorType::get(getElementTypeOrSelf(x));
  return tf::create(
             b.builder, b.loc, "Split", {axis, x}, SmallVector(count, type),
             {{"num_split",
               b.builder.getI64IntegerAttr(static_cast<int64_t>(count))}})
      ->getResults();
}

FailureOr<Values> allToAll(const tf::NodeBuilder &b, Operation *op,
                           ValueRange inputs) {
  auto read = [&](StringRef key) {
    auto value = op->getAttrOfType<IntegerAttr>(key);
    return value && value.getValue().isSignedIntN(32)
               ? static_cast<int32_t>(value.getValue().getSExtValue())
               : INT32_MAX;
  };
  if (std::cmp_not_equal(read("split_count"), inputs.size()))
    return op->emitError() << "AllToAll needs a split_count of "
                           << inputs.size() << ", which is the size of a group";
  SmallVector<Values> received(inputs.size());
  for (Value input : inputs)
    for (auto [blocks, block] :
         llvm::zip(received, split(b, input, b.integer(read("split_dimension")),
                                   inputs.size())))
      blocks.push_back(block);
  Values results;
  for (Values &blocks : received) {
    blocks.push_back(b.integer(read("concat_dimension")));
    results.push_back(b.apply("ConcatV2", blocks));
  }
  return results;
}

/// Returns the result for each replica of `group`, in its order.
FailureOr<Values> exchangeWithin(const tf::NodeBuilder &b, Operation *op,
                                 ArrayRef<size_t> group,
                                 ArrayRef<Values> operands) {
  Values inputs = llvm::map_to_vector(
      group, [&](size_t replica) { return operands[replica][0]; });
  if (tf::opName(op) == "AllToAll")
    return allToAll(b, op, inputs);
  FailureOr<Value> total = reduce(b, op, inputs);
  if (failed(total))
    return failure();
  if (isAllReduce(tf::opName(op)))
    return Values(group.size(), *total);
  return split(b, *total, operands[group[0]].back(), group.size());
}

/// A replica that is sent nothing gets zeros.
FailureOr<Values> permute(const tf::NodeBuilder &b, Operation *op,
                          ArrayRef<Values> operands) {
  FailureOr<Rows> pairs = rowsOf(op, operands.size());
  if (failed(pairs))
    return failure();
  Values results(operands.size());
  for (ArrayRef<size_t> pair : *pairs) {
    if (pair.size() != 2 || results[pair[1]])
      return op->emitError("CollectivePermute needs pairs of a source and a "
                           "target, with no target twice");
    results[pair[1]] = operands[pair[0]][0];
  }
  for (auto [result, own] : llvm::zip(results, operands))
    if (!result)
      result = b.apply("ZerosLike", own[0]);
  return results;
}

} // namespace

bool isCollective(Operation *op) {
  StringRef name = tf::opName(op);
  return op->getNumResults() == 1 &&
         (isAllReduce(name) ||
          llvm::is_contained<StringRef>({"AllToAll", "CollectivePermute",
                                         "XlaReduceScatter", "XlaReplicaId"},
                                        name));
}

bool givesOneResult(Operation *op, size_t replicas) {
  DenseIntElementsAttr table = tableOf(op);
  return isAllReduce(tf::opName(op)) && table &&
         (table.empty() || table.getType().getShape().equals(
                               {1, static_cast<int64_t>(replicas)}));
}

FailureOr<SmallVector<Value>>
expandCollective(OpBuilder &builder, Operation *op,
                 ArrayRef<SmallVector<Value>> operands) {
  tf::NodeBuilder b{builder, op->getLoc()};
  Values results(operands.size());
  if (tf::opName(op) == "XlaReplicaId") {
    for (auto [replica, result] : llvm::enumerate(results))
      result = b.integer(static_cast<int32_t>(replica));
    return results;
  }
  if (tf::opName(op) == "CollectivePermute")
    return permute(b, op, operands);
  FailureOr<Rows> groups = groupsOf(op, operands.size());
  if (failed(groups))
    return failure();
  for (ArrayRef<size_t> group : *groups) {
    FailureOr<Values> values = exchangeWithin(b, op, group, operands);
    if (failed(values))
      return failure();
    for (auto [replica, value] : llvm::zip(group, *values))
      results[replica] = value;
  }
  return results;
}

} // namespace statelift
