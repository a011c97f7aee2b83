#include "Transforms/Utils/Rewriting.h"

#include "Dialect/StableHLO/Ops.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/ControlFlow.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace statelift {
namespace {

template <typename Range>
auto without(const Range &items, const BitVector &dead) {
  SmallVector<std::decay_t<decltype(*items.begin())>> kept;
  for (auto [index, item] : llvm::enumerate(items))
    if (!dead[index])
      kept.push_back(item);
  return kept;
}

/// Erases the operands that `dead` marks. It may be shorter than the list of
/// operands.
void eraseOperands(Operation &op, BitVector dead) {
  dead.resize(op.getNumOperands());
  op.eraseOperands(dead);
}

} // namespace

bool isRegionLoop(Operation *op) {
  return isa<tf::WhileRegionOp, hlo::WhileOp>(op);
}

bool isRegionControlFlow(Operation *op) {
  return isRegionLoop(op) ||
         isa<tf::IfRegionOp, tf::CaseRegionOp, hlo::IfOp, hlo::CaseOp>(op);
}

SmallVector<func::FuncOp> hostFunctions(ModuleOp module) {
  DenseSet<StringRef> executed;
  module.walk([&](ExecuteOp execute) { executed.insert(execute.getCallee()); });
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                [&](func::FuncOp function) {
                                  return !executed.contains(function.getName());
                                });
}

Operation *rebuild(Operation *op, ValueRange operands, TypeRange results) {
  OperationState state(op->getLoc(), op->getName(), operands, results,
                       op->getAttrs());
  // These attributes describe the old operands and results. Nothing reads them,
  // so they are dropped and not updated.
  for (StringRef derived : {"T", "Tin", "Tout", "_read_only_resource_inputs"})
    state.attributes.erase(derived);
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  return OpBuilder(op).create(state);
}

Operation *extend(Operation *op, ValueRange operands, TypeRange results) {
  SmallVector<Value> allOperands(op->getOperands());
  llvm::append_range(allOperands, operands);
  SmallVector<Type> allResults(op->getResultTypes());
  llvm::append_range(allResults, results);
  Operation *extended = rebuild(op, allOperands, allResults);
  if (auto shapes = op->getAttrOfType<ArrayAttr>("output_shapes");
      shapes && !shapes.empty()) {
    SmallVector<Attribute> all(shapes.getValue());
    for (Type type : results)
      all.push_back(tf::shapeAttrOf(cast<TensorType>(type)));
    extended->setAttr("output_shapes", ArrayAttr::get(op->getContext(), all));
  }
  op->replaceAllUsesWith(
      extended->getResults().take_front(op->getNumResults()));
  op->erase();
  return extended;
}

SmallVector<Value> capturesOf(MutableArrayRef<Region> regions) {
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(regions, captures);
  return SmallVector<Value>(captures.getArrayRef());
}

SmallVector<Value> inputsAndCapturesOf(Operation *op) {
  SmallVector<Value> inputs = capturesOf(op->getRegions());
  llvm::append_range(inputs, op->getOperands());
  return inputs;
}

void replaceCaptures(Region &region, ValueRange captures, ValueRange inner) {
  // This walks the region and not the captures' uses, of which there may be
  // many elsewhere.
  IRMapping mapping;
  mapping.map(captures, inner);
  region.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      use.set(mapping.lookupOrDefault(use.get()));
  });
}

func::FuncOp moveToFunction(Region &region, ValueRange captures,
                            TypeRange results, StringRef name,
                            SymbolTable &symbols) {
  for (Value capture : captures)
    region.addArgument(capture.getType(), capture.getLoc());
  replaceCaptures(region, captures,
                  region.getArguments().take_back(captures.size()));
  Operation &terminator = region.front().back();
  OpBuilder builder(&terminator);
  func::ReturnOp::create(
      builder, terminator.getLoc(),
      tf::castTo(builder, terminator.getOperands(), results));
  terminator.erase();
  auto function = func::FuncOp::create(
      region.getLoc(), name,
      builder.getFunctionType(region.getArgumentTypes(), results));
  function.setPrivate();
  function.getBody().takeBody(region);
  symbols.insert(function);
  return function;
}

void dropPassthrough(Operation *loop) {
  Operation &yield = loop->getRegion(0).front().back();
  yield.eraseOperands(1, yield.getNumOperands() - 1);
}

Operation *replaceWithout(Operation *op, ValueRange operands,
                          const BitVector &dead) {
  SmallVector<OpResult> kept = without(op->getResults(), dead);
  Operation *smaller = rebuild(
      op, operands,
      llvm::map_to_vector(kept, [](Value result) { return result.getType(); }));
  if (auto shapes = op->getAttrOfType<ArrayAttr>("output_shapes");
      shapes && shapes.size() == dead.size())
    smaller->setAttr("output_shapes",
                     ArrayAttr::get(op->getContext(), without(shapes, dead)));
  for (auto [old, result] : llvm::zip(kept, smaller->getResults()))
    old.replaceAllUsesWith(result);
  op->erase();
  return smaller;
}

Operation *eraseResults(Operation *op, const BitVector &dead) {
  if (dead.none())
    return op;
  SmallVector<Value> operands(op->getOperands());
  if (isRegionLoop(op)) {
    operands = without(operands, dead);
    dropPassthrough(op);
    eraseOperands(op->getRegion(1).front().back(), dead);
    for (Region &region : op->getRegions())
      region.front().eraseArguments(dead);
  } else {
    for (Region &region : op->getRegions())
      eraseOperands(region.front().back(), dead);
  }
  return replaceWithout(op, operands, dead);
}

void replaceCompatible(Value old, Value replacement) {
  // TensorFlow's ops accept any type that is at least as specific as the old
  // one.
  auto type = dyn_cast<TensorType>(replacement.getType());
  bool suitsTF = type && tf::areCompatible(type, old.getType()) &&
                 (tf::isHandle(type) ||
                  tf::refine(type, cast<TensorType>(old.getType())) == type);
  for (OpOperand &use : llvm::make_early_inc_range(old.getUses())) {
    Operation *user = use.getOwner();
    OpBuilder builder(user);
    bool lenient = suitsTF && user->getName().getStringRef().starts_with("tf");
    use.set(lenient ? replacement
                    : tf::castTo(builder, replacement, old.getType()));
  }
}

void replaceWithTrue(Operation *op) {
  OpBuilder builder(op);
  replaceCompatible(op->getResult(0), tf::scalar(builder, op->getLoc(),
                                                 builder.getBoolAttr(true)));
  op->erase();
}

void fillWithCall(Region &region, Location loc, func::FuncOp callee,
                  std::optional<ValueRange> arguments) {
  OpBuilder builder(loc.getContext());
  builder.createBlock(&region);
  if (!arguments) {
    for (Type type : callee.getArgumentTypes())
      region.addArgument(type, loc);
    arguments = region.getArguments();
  }
  auto call = func::CallOp::create(
      builder, loc, callee,
      tf::castTo(builder, *arguments, callee.getArgumentTypes()));
  tf::YieldOp::create(builder, loc, call.getResults());
}

Operation *toRegionForm(Operation *op, CallGraph &calls) {
  OpBuilder builder(op);
  Location loc = op->getLoc();
  SmallVector<func::FuncOp, 2> callees = calls.calleesOf(op);
  OperationState state(loc, (op->getName().getStringRef() + "Region").str());
  state.addTypes(op->getResultTypes());
  for (NamedAttribute attribute : op->getAttrs())
    if (StringRef name = attribute.getName().getValue();
        name.starts_with("_") ||
        llvm::is_contained({"device", "is_stateless", "parallel_iterations",
                            "shape_invariant"},
                           name))
      state.addAttributes(attribute);

  if (tf::isLoop(op)) {
    state.addOperands(op->getOperands());
    for (func::FuncOp callee : callees)
      fillWithCall(*state.addRegion(), loc, callee, std::nullopt);
    Operation &yield = state.regions[0]->front().back();
    OpBuilder inner(loc.getContext());
    inner.setInsertionPoint(&yield);
    yield.setOperand(0, tf::toPredicate(inner, yield.getOperand(0)));
  } else {
    Value selector = op->getOperand(0);
    if (isa<tf::IfOp>(op)) {
      selector = tf::toPredicate(builder, selector);
      state.addAttribute("_then_func_name", callees[0].getSymNameAttr());
      state.addAttribute("_else_func_name", callees[1].getSymNameAttr());
    }
    state.addOperands(selector);
    for (func::FuncOp callee : callees)
      fillWithCall(*state.addRegion(), loc, callee, tf::inputsOf(op));
  }
  Operation *converted = builder.create(state);
  op->replaceAllUsesWith(converted);
  op->erase();
  return converted;
}

} // namespace statelift
