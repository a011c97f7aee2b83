#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_OUTLINECONTROLFLOW
#include "Transforms/Passes.h.inc"

namespace {

class Outliner {
public:
  explicit Outliner(ModuleOp module) : symbols(module) {}

  void outline(Operation *op) {
    SmallVector<Value> captures = capturesOf(op->getRegions());
    SmallVector<Value> operands(op->getOperands());
    operands.append(captures);
    SmallVector<Type> results(op->getResultTypes());
    NamedAttrList attributes(op->getDiscardableAttrDictionary());
    OpBuilder builder(op);
    attributes.set("is_stateless", builder.getBoolAttr(false));
    auto function = [&](Region &region, StringRef role) {
      return toFunction(region, captures, role);
    };

    StringRef name = "Case";
    if (isRegionLoop(op)) {
      name = "While";
      dropPassthrough(op);
      Operation &yield = op->getRegion(1).front().back();
      yield.insertOperands(yield.getNumOperands(), captures);
      llvm::append_range(results, ValueRange(captures).getTypes());
      attributes.set("cond", function(op->getRegion(0), "condition"));
      attributes.set("body", function(op->getRegion(1), "body"));
      if (Attribute limit = op->getAttr("parallel_iterations"))
        attributes.set("parallel_iterations", limit);
    } else if (isa<tf::IfRegionOp, hlo::IfOp>(op)) {
      name = "If";
      attributes.set("then_branch", function(op->getRegion(0), "then"));
      attributes.set("else_branch", function(op->getRegion(1), "else"));
    } else {
      SmallVector<Attribute> branches;
      for (Region &branch : op->getRegions())
        branches.push_back(function(branch, "branch"));
      attributes.set("branches", builder.getArrayAttr(branches));
    }
    op->replaceAllUsesWith(
        tf::create(builder, op->getLoc(), name, operands, results, attributes)
            ->getResults()
            .take_front(op->getNumResults()));
    op->erase();
  }

private:
  FlatSymbolRefAttr toFunction(Region &region, ValueRange captures,
                               StringRef role) {
    std::string name = (role + "_" + Twine(count++)).str();
    return SymbolRefAttr::get(moveToFunction(
        region, captures, SmallVector<Type>(tf::yieldedBy(region).getTypes()),
        name, symbols));
  }

  SymbolTable symbols;
  int count = 0;
};

struct OutlineControlFlow : impl::OutlineControlFlowBase<OutlineControlFlow> {
  void runOnOperation() override {
    SmallVector<Operation *> innerFirst;
    for (func::FuncOp function : hostFunctions(getOperation()))
      function.walk([&](Operation *op) {
        if (isRegionControlFlow(op))
          innerFirst.push_back(op);
      });
    Outliner outliner(getOperation());
    for (Operation *op : innerFirst)
      outliner.outline(op);
  }
};

} // namespace
} // namespace statelift
