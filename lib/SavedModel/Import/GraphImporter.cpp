#include "SavedModel/Import/GraphImporter.h"

#include "Base/Limits.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "SavedModel/Graph/NodeImporter.h"
#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Import/AcceleratorOps.h"
#include "SavedModel/Import/KerasGateOrder.h"
#include "SavedModel/Import/ReplicatedClusters.h"
#include "Text/Llvm.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {
namespace {

/// Whether the op only orders others.
bool isBarrier(StringRef op) { return op == "NoOp" || op == "ControlTrigger"; }

bool forwardsInput(StringRef op) {
  return op == "Identity" || op == "LoopCond" || op == "NextIteration";
}

} // namespace

bool GraphImporter::isControlFlow(const proto::Node &node) {
  // Each op that opens or closes a branch or a loop has a form for references.
  proto::Node onReference;
  onReference.set_op(text("Ref", baseOpOf(node)));
  return isBarrier(node.op()) || forwardsInput(node.op()) ||
         baseOpOf(onReference) != onReference.op();
}

void GraphImporter::feed(const Edge &edge, Value value) {
  fed.insert(edge.key());
  values[edge.key()] = {value};
}

void GraphImporter::feedReference(const Edge &edge, Value handle) {
  feed(edge, handle);
  references.add(handle);
}

Location GraphImporter::locationOf(const proto::Node &node) const {
  return nodeLocation(builder.getContext(), node.name(), function);
}

const GuardedValue &GraphImporter::lookup(const Edge &edge) const {
  if (auto found = values.find(edge.key()); found != values.end())
    return found->second;
  require(customNodes.contains(edge.node), ErrorKind::DamagedFile, "node '",
          edge.node, "' has no output ", edge.port,
          edge.port.empty() ? "" : ":", edge.index);
  return customNodes.at(edge.node);
}

SmallVector<GuardedValue> GraphImporter::inputsOf(const proto::Node &node,
                                                  size_t least) const {
  SmallVector<GuardedValue> inputs;
  for (const std::string &input : node.input())
    if (Edge edge(input); !edge.isControl)
      inputs.push_back(lookup(edge));
  require(inputs.size() >= least, ErrorKind::DamagedFile, "node '", node.name(),
          "' lacks an input");
  return inputs;
}

Guard GraphImporter::guardOf(const Edge &edge) const {
  return edge.isControl ? guardOfNode.lookup(edge.node) : lookup(edge).guard;
}

Guard GraphImporter::guardOf(const proto::Node &node) const {
  Guard guard;
  for (const std::string &input : node.input())
    guard.merge(guardOf(Edge(input)));
  return guard;
}

Value GraphImporter::fetch(GuardedBlock &block, const Edge &edge,
                           Location loc) const {
  const GuardedValue &guarded = lookup(edge);
  require(guarded.guard.empty(), ErrorKind::Unsupported, "node '", edge.node,
          "' runs on one side of a Switch only; use the Merge after it");
  return references.read(block.under({}, loc), loc, guarded.value);
}

void GraphImporter::define(const proto::Node &node,
                           ArrayRef<GuardedValue> outputs, const Guard &guard) {
  guardOfNode[node.name()] = guard;
  if (!tf::lookupOp(node.op())) {
    customNodes[node.name()] = outputs[0];
    return;
  }
  SmallVector<NodeOutput> ports = outputsOf(builder.getContext(), node);
  for (auto [index, port] :
       llvm::enumerate(ArrayRef(ports).take_front(outputs.size()))) {
    Edge edge("");
    edge.node = node.name();
    edge.port = function.empty() ? "" : port.port;
    edge.index = function.empty() ? index : port.indexInPort;
    // A tensor that is fed keeps its value, even if its node runs for another.
    if (!fed.contains(edge.key()))
      values[edge.key()] = outputs[index];
  }
}

void GraphImporter::define(const proto::Node &node, ValueRange outputs,
                           const Guard &guard) {
  define(node,
         llvm::map_to_vector(
             outputs, [&](Value value) { return GuardedValue{value, guard}; }),
         guard);
}

void GraphImporter::importSwitch(GuardedBlock &block, const proto::Node &node) {
  SmallVector<GuardedValue> inputs = inputsOf(node, 2);
  Guard guard = guardOf(node);
  require(guard.size() < kMaxNesting, ErrorKind::Unsupported,
          "branches are nested beyond the limit of ", kMaxNesting);
  Value predicate = inputs[1].value;
  if (references.contains(predicate))
    predicate = references.read(block.under(guard, locationOf(node)),
                                locationOf(node), predicate);
  SmallVector<GuardedValue> outputs(2, {inputs[0].value, guard});
  outputs[0].guard.insert(block.termFor(predicate, false));
  outputs[1].guard.insert(block.termFor(predicate, true));
  define(node, outputs, guard);
}

void GraphImporter::importMerge(GuardedBlock &block, const proto::Node &node) {
  SmallVector<GuardedValue> inputs = inputsOf(node, 1);
  std::optional<Term> first =
      GuardedBlock::difference(inputs[0].guard, inputs.back().guard);
  require(first && inputs.size() == 2, ErrorKind::Unsupported,
          "it does not join the two sides of one Switch; build the branches "
          "with tf.cond");
  Guard guard = inputs[0].guard;
  guard.erase(*first);
  Location loc = locationOf(node);
  OpBuilder &at = block.under(guard, loc);
  SmallVector<Value> outputs = createBranches(
      at, loc, block.use(at, block.predicateOf(*first)),
      [&](OpBuilder &branch, bool outcome) -> SmallVector<Value> {
        int index = outcome == first->second ? 0 : 1;
        return {references.read(branch, loc,
                                block.use(branch, inputs[index].value)),
                tf::scalar(branch, loc, branch.getI32IntegerAttr(index))};
      });
  if (inputs[0].value == inputs[1].value && tf::isHandle(inputs[0].value))
    outputs[0] = inputs[0].value;
  define(node, outputs, guard);
}

void GraphImporter::importOne(GuardedBlock &block, const proto::Node &node) {
  StringRef baseOp = baseOpOf(node);
  if (baseOp == "Switch")
    return importSwitch(block, node);
  if (baseOp == "Merge")
    return importMerge(block, node);
  // Loading has made a call of each gradient that can be computed.
  if (baseOp == "SymbolicGradient")
    fail(ErrorKind::Unsupported, "it needs a gradient of '",
         attributeOf(node, "f").func().name(),
         "' that has no formula; give the Defun a grad_func, or write it as a "
         "tf.function");
  Guard guard = guardOf(node);
  // A ControlTrigger runs whether or not its inputs do.
  if (isBarrier(baseOp))
    return define(node, ValueRange(), baseOp == "NoOp" ? guard : Guard());
  Location loc = locationOf(node);
  // These nodes only forward their input. Emitting no op for them lets two
  // Switches see that they have the same predicate.
  if (forwardsInput(baseOp)) {
    Value input = inputsOf(node, 1)[0].value;
    if (references.contains(input) && baseOp == node.op() &&
        !references.isSnapshot(node, input)) {
      OpBuilder &at = block.under(guard, loc);
      input = references.read(at, loc, block.use(at, input));
    }
    // An Identity with another gradient is how a model reverses or clips one.
    if (baseOp == "Identity" && hasCustomGradient(node) &&
        isa<FloatType, ComplexType>(getElementTypeOrSelf(input))) {
      OpBuilder &at = block.under(guard, loc);
      input = importNode(at, loc, node, block.use(at, input))->getResult(0);
    }
    return define(node, input, guard);
  }

  std::optional<tf::TableKind> table = tf::tableMadeBy(baseOp);
  bool runsAnywhere = baseOp == "Const" || baseOp == "VarHandleOp" ||
                      (table && !table->isAnonymous && !table->isDense);
  OpBuilder &at = runsAnywhere ? block.unguarded() : block.under(guard, loc);
  auto operands =
      llvm::map_to_vector(inputsOf(node), [&](const GuardedValue &input) {
        return block.use(at, input.value);
      });
  if (auto outputs =
          references.import(at, block.unguarded(), loc, node, operands))
    return define(node, *outputs, guard);
  for (Value &operand : operands)
    operand = references.read(at, loc, operand);
  if (auto outputs =
          containers.import(at, block.unguarded(), loc, node, operands))
    return define(node, *outputs, guard);
  Operation *op = importNode(at, loc, node, operands);
  markKerasGateOrder(op);
  define(node, replaceAcceleratorOp(at, op), guard);
}

void GraphImporter::importLoop(GuardedBlock &block, const WhileFrame &loop) {
  Location loc = locationOf(*loop.predicate);
  Guard guard;
  for (const proto::Node *enter : loop.invariants)
    guard.merge(guardOf(*enter));
  for (const LoopVariable &variable : loop.variables)
    guard.merge(guardOf(*variable.enter));
  OpBuilder &at = block.under(guard, loc);
  auto entering = [&](const proto::Node *enter) {
    return block.use(at, inputsOf(*enter, 1)[0].value);
  };
  for (const proto::Node *enter : loop.invariants)
    define(*enter, entering(enter), {});
  SmallVector<Value> initial;
  SmallVector<Type> types;
  for (const LoopVariable &variable : loop.variables) {
    initial.push_back(references.read(at, loc, entering(variable.enter)));
    types.push_back(
        UnrankedTensorType::get(getElementTypeOrSelf(initial.back())));
  }

  OperationState state(loc, tf::WhileRegionOp::getOperationName(), initial,
                       types, {{"is_stateless", at.getBoolAttr(false)}});
  state.addRegion();
  state.addRegion();
  Operation *op = at.create(state);
  auto fill = [&](Region &region, ArrayRef<FrameStep> steps, bool isBody) {
    OpBuilder inner(at.getContext());
    inner.createBlock(&region, {}, types, SmallVector(types.size(), loc));
    GuardedBlock guarded(inner);
    for (auto [variable, value] :
         llvm::zip(loop.variables, region.getArguments())) {
      define(*variable.merge, value, {});
      for (const proto::Node *gate : variable.switches)
        define(*gate, ValueRange({value, value}), {});
    }
    importSteps(guarded, steps);
    auto valueOf = [&](const proto::Node *node) {
      return fetch(
          guarded,
          Edge(text(node->name(), function.empty() ? "" : ":output:0")), loc);
    };
    SmallVector<Value> yielded;
    if (isBody)
      for (const LoopVariable &variable : loop.variables)
        yielded.push_back(valueOf(variable.next));
    else
      yielded.push_back(tf::toPredicate(inner, valueOf(loop.predicate)));
    tf::YieldOp::create(guarded.under({}, loc), loc, yielded);
  };
  fill(op->getRegion(0), loop.condition, /*isBody=*/false);
  fill(op->getRegion(1), loop.body, /*isBody=*/true);
  for (auto [variable, result] : llvm::zip(loop.variables, op->getResults()))
    for (const proto::Node *exit : variable.exits)
      define(*exit, result, guard);
}

void GraphImporter::importSteps(GuardedBlock &block,
                                ArrayRef<FrameStep> steps) {
  for (const FrameStep &step : steps) {
    if (step.loop) {
      importLoop(block, *step.loop);
      continue;
    }
    if (step.group.leader) {
      importCluster(block, step.group);
      continue;
    }
    try {
      importOne(block, *step.node);
    } catch (const Error &error) {
      failWithin(error, describe(locationOf(*step.node)), ": ");
    }
  }
}

SmallVector<Value> GraphImporter::import(const Graph &graph,
                                         ArrayRef<std::string> targets) {
  GuardedBlock block(builder);
  NodeList nodes = graph.schedule(targets, fed);
  importSteps(
      block,
      findWhileFrames(nodes, fed, findReplicatedClusters(nodes, fed)).body);
  SmallVector<Value> results;
  for (const std::string &target : targets)
    if (Edge edge(target); !edge.isControl)
      results.push_back(
          fetch(block, edge,
                nodeLocation(builder.getContext(), edge.node, function)));
  return results;
}

} // namespace statelift
