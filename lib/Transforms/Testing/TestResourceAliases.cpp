#include "Analysis/ResourceAliases.h"
#include "Transforms/Passes.h"

namespace statelift {

#define GEN_PASS_DEF_TESTRESOURCEALIASES
#include "Transforms/Passes.h.inc"

namespace {

SmallVector<Value> handlesOf(func::FuncOp function) {
  SmallVector<Value> handles;
  function.walk([&](Operation *op) {
    for (Region &region : op->getRegions())
      llvm::append_range(handles, region.getArguments());
    llvm::append_range(handles, op->getResults());
  });
  llvm::erase_if(handles, [](Value value) { return !tf::isHandle(value); });
  return handles;
}

InFlightDiagnostic remarkOn(Value handle) {
  if (auto result = dyn_cast<OpResult>(handle))
    return emitRemark(result.getOwner()->getLoc())
           << "Result #" << result.getResultNumber();
  Region *region = handle.getParentRegion();
  return emitRemark(region->getParentOp()->getLoc())
         << "Region #" << region->getRegionNumber() << ", Arg #"
         << cast<BlockArgument>(handle).getArgNumber();
}

struct TestResourceAliases
    : impl::TestResourceAliasesBase<TestResourceAliases> {
  void runOnOperation() override {
    ResourceAliases aliases(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      SmallVector<Value> handles = handlesOf(function);
      auto all = llvm::map_to_vector(
          handles, [&](Value handle) { return aliases.resourcesOf(handle); });
      for (auto [id, handle, resources] : llvm::enumerate(handles, all)) {
        SmallVector<size_t> others;
        for (auto [other, theirs] : llvm::enumerate(all))
          if (llvm::any_of(theirs, [&](Resource resource) {
                return !resource || resources.contains(resource);
              }))
            others.push_back(other);
        InFlightDiagnostic remark = remarkOn(handle) << ", ID " << id << " : ";
        if (resources.contains(Resource()))
          remark << "Unknown";
        else
          remark << others;
      }
    }
  }
};

} // namespace
} // namespace statelift
