#include "Analysis/CallGraph.h"

#include "Dialect/TF/ControlFlow.h"
#include "mlir/IR/IRMapping.h"

namespace statelift {

CallGraph::CallGraph(ModuleOp module) : symbols(module) {
  DenseMap<Operation *, bool> finished;
  for (auto function : module.getOps<func::FuncOp>()) {
    addUses(function);
    if (!finished.contains(function))
      visit(function, finished);
  }
}

// A depth-first search with an explicit stack, since call chains can be
// thousands deep.
void CallGraph::visit(func::FuncOp root,
                      DenseMap<Operation *, bool> &finished) {
  struct Frame {
    func::FuncOp function;
    SmallVector<std::pair<func::FuncOp, Location>> calls;
  };
  std::vector<Frame> stack;
  auto enter = [&](func::FuncOp function) {
    finished[function] = false;
    Frame &frame = stack.emplace_back(Frame{function, {}});
    function.walk([&](Operation *op) {
      if (tf::isFunctional(op))
        for (func::FuncOp callee : calleesOf(op))
          frame.calls.emplace_back(callee, op->getLoc());
    });
  };
  enter(root);
  while (!stack.empty()) {
    Frame &frame = stack.back();
    if (frame.calls.empty()) {
      finished[frame.function] = true;
      order.push_back(frame.function);
      stack.pop_back();
      continue;
    }
    auto [callee, loc] = frame.calls.back();
    if (!finished.contains(callee)) {
      enter(callee);
      continue;
    }
    if (auto cycle = finished[callee] ? recursionFrom(callee) : loc)
      recursion.try_emplace(frame.function, *cycle);
    frame.calls.pop_back();
  }
}

func::FuncOp CallGraph::lookup(FlatSymbolRefAttr name) const {
  return symbols.lookup<func::FuncOp>(name.getAttr());
}

SmallVector<func::FuncOp, 2> CallGraph::calleesOf(Operation *op) const {
  return llvm::map_to_vector<2>(
      tf::calleesOf(op), [&](FlatSymbolRefAttr name) { return lookup(name); });
}

std::optional<Location> CallGraph::recursionFrom(func::FuncOp function) const {
  auto found = recursion.find(function);
  return found == recursion.end() ? std::nullopt : std::optional(found->second);
}

void CallGraph::addUses(Operation *root) {
  root->walk([&](Operation *op) {
    if (tf::isFunctional(op)) {
      for (FlatSymbolRefAttr name : tf::calleesOf(op))
        ++uses[name.getAttr()];
    } else if (!isa<tf::ConstOp>(op)) {
      op->getAttrDictionary().walk(
          [&](FlatSymbolRefAttr name) { ++uses[name.getAttr()]; });
    }
  });
}

func::FuncOp CallGraph::clone(func::FuncOp function, StringRef suffix,
                              IRMapping &mapping) {
  auto copy = cast<func::FuncOp>(function->clone(mapping));
  std::string name = (function.getName() + suffix).str();
  // The clone is numbered here, since SymbolTable would try each earlier number
  // in turn, which is quadratic.
  if (unsigned earlier = numClones[name]++)
    name += "_" + std::to_string(earlier);
  copy.setName(name);
  copy.setPrivate();
  symbols.insert(copy, std::next(function->getIterator()));
  addUses(copy);
  return copy;
}

func::FuncOp CallGraph::clone(func::FuncOp function, StringRef suffix) {
  IRMapping mapping;
  return clone(function, suffix, mapping);
}

func::FuncOp CallGraph::renew(func::FuncOp function) {
  func::FuncOp successor = function.cloneWithoutRegions();
  successor.getBody().takeBody(function.getBody());
  symbols.remove(function);
  symbols.insert(successor, function->getIterator());
  function->remove();
  retired.emplace_back(function);
  return successor;
}

void CallGraph::redirect(Operation *op, ArrayRef<func::FuncOp> callees) {
  SmallVector<FlatSymbolRefAttr> names = tf::calleesOf(op);
  for (auto [name, callee] : llvm::zip_equal(names, callees)) {
    --uses[name.getAttr()];
    name = SymbolRefAttr::get(callee);
    ++uses[name.getAttr()];
  }
  tf::setCallees(op, names);
}

} // namespace statelift
