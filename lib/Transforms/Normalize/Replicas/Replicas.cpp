// Runs the replicas of a TPU cluster in lockstep. Each op is followed by its
// copies for the other replicas, so a collective finds all its operands ready,
// and a loop carries the values of all replicas. What is uniform, such as an
// update from summed gradients, is done once.
//
// On a TPU, each replica works on its own copy of a shared variable, and the
// first one's is kept. Where the copies can differ, the other replicas get
// local variables, which lifting later turns into values.

#include "Transforms/Normalize/Replicas/Replicas.h"

#include "Base/Limits.h"
#include "Dialect/TF/ControlFlow.h"
#include "Dialect/TF/NodeBuilder.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Replication.h"
#include "Transforms/Normalize/Replicas/Collectives.h"
#include "Transforms/Normalize/Replicas/Divergence.h"
#include "Transforms/Normalize/Replicas/Handles.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/IR/IRMapping.h"

namespace statelift {
namespace {

class Lockstep {
public:
  explicit Lockstep(device::ReplicateOp replicate)
      : replicate(replicate), divergence(replicate), builder(replicate),
        replicas(replicate.getN()) {}

  /// Replaces the replicate op.
  LogicalResult expand();

private:
  LogicalResult copyForOtherReplicas(Value variable);
  LogicalResult expandBlock(Block &block);
  LogicalResult expandOp(Operation *op);
  LogicalResult expandControlFlow(Operation *op);
  /// Returns the first replica's predicate or index, and checks the others'.
  Value agreed(Value choice, Location loc);

  /// Returns the copies of `values`: one for each replica where the matching
  /// one of `like` differs, and otherwise just one.
  SmallVector<Value> spread(ValueRange values, ValueRange like) const;
  SmallVector<Type> spreadTypes(ValueRange values) const;
  /// Makes `copies`, which are laid out as by `spread`, stand for `values`.
  void bind(ValueRange values, ValueRange copies);

  device::ReplicateOp replicate;
  Divergence divergence;
  OpBuilder builder;
  /// For each replica, the values that stand for those of the body.
  std::vector<IRMapping> replicas;
};

SmallVector<Value> Lockstep::spread(ValueRange values, ValueRange like) const {
  SmallVector<Value> copies;
  for (auto [value, model] : llvm::zip(values, like))
    for (const IRMapping &replica : ArrayRef(replicas).take_front(
             divergence.differs(model) ? replicas.size() : 1))
      copies.push_back(replica.lookupOrDefault(value));
  return copies;
}

SmallVector<Type> Lockstep::spreadTypes(ValueRange values) const {
  SmallVector<Type> types;
  for (Value value : values)
    types.append(divergence.differs(value) ? replicas.size() : 1,
                 value.getType());
  return types;
}

void Lockstep::bind(ValueRange values, ValueRange copies) {
  for (Value value : values) {
    size_t count = divergence.differs(value) ? replicas.size() : 1;
    for (auto [index, replica] : llvm::enumerate(replicas))
      replica.map(value, copies[index % count]);
    copies = copies.drop_front(count);
  }
}

LogicalResult Lockstep::copyForOtherReplicas(Value variable) {
  Operation *handle = variable.getDefiningOp();
  TensorType held = tf::heldType(variable.getType());
  if (auto dtype = handle->getAttrOfType<TypeAttr>("dtype"); dtype && !held)
    held = UnrankedTensorType::get(dtype.getValue());
  if (!held)
    return handle->emitError("a variable that replicas write needs a dtype");
  Location loc = handle->getLoc();
  Value start = tf::ReadVariableOp::create(builder, loc, held, variable);
  for (IRMapping &replica : llvm::drop_begin(replicas)) {
    Value copy = tf::VarHandleOp::create(
        builder, loc, tf::handleTo(held), builder.getStringAttr(""),
        builder.getStringAttr(tf::kAnonymousName));
    tf::AssignVariableOp::create(builder, loc, copy, start);
    replica.map(variable, copy);
  }
  return success();
}

Value Lockstep::agreed(Value choice, Location loc) {
  SmallVector<Value> choices = spread(choice, choice);
  tf::NodeBuilder b{builder, loc};
  for (Value other : llvm::drop_begin(choices))
    b.assertThat(b.op("Equal", {choices[0], other}, builder.getI1Type()),
                 "the replicas take different paths through a branch or a loop "
                 "in which they exchange values; decide it alike on all");
  return choices[0];
}

LogicalResult Lockstep::expandControlFlow(Operation *op) {
  bool isLoop = isRegionLoop(op);
  ValueRange results = op->getResults();
  OperationState state(op->getLoc(), op->getName());
  state.addAttributes(op->getAttrs());
  state.addTypes(spreadTypes(results));
  if (isLoop)
    state.addOperands(spread(op->getOperands(), results));
  else
    state.addOperands(agreed(op->getOperand(0), op->getLoc()));
  for (Region &region : op->getRegions()) {
    OpBuilder::InsertionGuard guard(builder);
    SmallVector<Type> types = spreadTypes(region.getArguments());
    Block *block = builder.createBlock(state.addRegion(), {}, types,
                                       SmallVector(types.size(), op->getLoc()));
    bind(region.getArguments(), block->getArguments());
    if (failed(expandBlock(region.front())))
      return failure();
    Operation &yield = region.front().back();
    bool isCondition = isLoop && region.getRegionNumber() == 0;
    builder.create(yield.getLoc(), yield.getName().getIdentifier(),
                   isCondition
                       ? SmallVector{agreed(yield.getOperand(0), op->getLoc())}
                       : spread(yield.getOperands(), results));
  }
  bind(results, builder.create(state)->getResults());
  return success();
}

LogicalResult Lockstep::expandOp(Operation *op) {
  if (divergence.runsApart(op)) {
    for (IRMapping &replica : replicas)
      builder.clone(*op, replica);
    return success();
  }
  if (isRegionControlFlow(op))
    return expandControlFlow(op);
  if (!isCollective(op)) {
    bind(op->getResults(), builder.clone(*op, replicas[0])->getResults());
    return success();
  }
  SmallVector<SmallVector<Value>> operands(replicas.size());
  for (auto [own, replica] : llvm::zip(operands, replicas))
    for (Value operand : op->getOperands())
      own.push_back(replica.lookupOrDefault(operand));
  FailureOr<SmallVector<Value>> results =
      expandCollective(builder, op, operands);
  if (succeeded(results))
    bind(op->getResults(), *results);
  return results;
}

LogicalResult Lockstep::expandBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    if (failed(expandOp(&op)))
      return failure();
  return success();
}

LogicalResult Lockstep::expand() {
  Block &body = replicate.getBody().front();
  for (BlockArgument argument : body.getArguments())
    if (!argument.use_empty())
      bind(argument, replicate.valuesOf(argument));
  for (Value variable : divergence.sharedVariablesThatDiffer())
    if (failed(copyForOtherReplicas(variable)))
      return failure();
  if (failed(expandBlock(body)))
    return failure();
  for (OpResult result : replicate.getResults()) {
    auto [index, replica] =
        std::div(int64_t{result.getResultNumber()}, int64_t{replicate.getN()});
    replaceCompatible(result, replicas[replica].lookupOrDefault(
                                  body.back().getOperand(index)));
  }
  replicate.erase();
  return success();
}

/// A replica's number involves no other replica, so the branches and loops that
/// ask for it need not be taken together.
void hoistReplicaIds(device::ReplicateOp replicate) {
  Block &body = replicate.getBody().front();
  replicate.walk([&](Operation *op) {
    if (isCollective(op) && op->getNumOperands() == 0)
      op->moveBefore(&body, body.begin());
  });
}

/// Returns a bound on the ops and values that the expansion makes.
int64_t expandedSize(device::ReplicateOp replicate) {
  int64_t replicas = replicate.getN();
  int64_t size = 0;
  replicate.getBody().walk([&](Operation *op) {
    size += tf::opName(op) == "AllToAll" ? replicas
                                         : std::max(op->getNumResults(), 1U);
  });
  return size * replicas;
}

/// A collective outside all replicate ops has just one replica.
LogicalResult expandAlone(Operation *op) {
  OpBuilder builder(op);
  FailureOr<SmallVector<Value>> results =
      expandCollective(builder, op, {llvm::to_vector(op->getOperands())});
  if (failed(results))
    return failure();
  replaceCompatible(op->getResult(0), results->front());
  op->erase();
  return success();
}

SmallVector<Operation *> opsWithin(Operation *root,
                                   function_ref<bool(Operation *)> wanted) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (wanted(op))
      ops.push_back(op);
  });
  return ops;
}

} // namespace

bool runsInLockstep(device::ReplicateOp replicate) {
  return replicate->hasAttr(tf::kClusterName) ||
         !opsWithin(replicate, isCollective).empty();
}

LogicalResult expandReplicas(func::FuncOp function) {
  auto needsExpanding = [](Operation *op) {
    return isa<device::ReplicateOp>(op) || isCollective(op) || joinsHandles(op);
  };
  if (opsWithin(function, needsExpanding).empty())
    return success();
  // This brings handles and constants straight to their users within loops.
  prune(function);
  for (Operation *op : opsWithin(function, joinsHandles))
    if (failed(forwardJoinedHandle(op)))
      return failure();
  int64_t size = 0;
  for (Operation *op :
       opsWithin(function, llvm::IsaPred<device::ReplicateOp>)) {
    auto replicate = cast<device::ReplicateOp>(op);
    size += expandedSize(replicate);
    if (size > kMaxInlinedOps)
      return op->emitError()
             << "copying the ops for each replica takes more than the limit of "
             << kMaxInlinedOps << " ops; save the model for fewer replicas";
    hoistReplicaIds(replicate);
    if (failed(unifyHandles(replicate)) || failed(Lockstep(replicate).expand()))
      return failure();
  }
  for (Operation *op : opsWithin(function, isCollective))
    if (failed(expandAlone(op)))
      return failure();
  return success();
}

} // namespace statelift
