// The engine's stages as passes, so that statelift-opt can show each.

#include "Engine/Passes.h"

#include "Base/Fail.h"
#include "Dialect/Library/Ops.h"
#include "Engine/Codegen/Assembler.h"
#include "Engine/Rewrite/Prepare.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace statelift::engine {

#define GEN_PASS_DEF_DERIVEVALUES
#define GEN_PASS_DEF_PREPAREFORENGINE
#define GEN_PASS_DEF_STABLEHLOTOLOOPS
#include "Engine/Passes.h.inc"

namespace {

/// The vector size is fixed at AVX2's, so that the output is the same on every
/// machine.
constexpr int64_t kVectorBytes = 32;

LogicalResult onMain(ModuleOp module, function_ref<void(func::FuncOp)> stage) {
  auto main = module.lookupSymbol<func::FuncOp>("main");
  try {
    require(main != nullptr, "the engine needs a function @main");
    requireSupported(main);
    stage(main);
  } catch (const Error &error) {
    return module.emitError(error.what());
  }
  return success();
}

struct PrepareForEngine : impl::PrepareForEngineBase<PrepareForEngine> {
  void runOnOperation() override {
    if (failed(onMain(getOperation(), prepare)))
      signalPassFailure();
  }
};

struct DeriveValues : impl::DeriveValuesBase<DeriveValues> {
  void runOnOperation() override {
    if (failed(onMain(getOperation(), deriveValues)))
      signalPassFailure();
  }
};

struct StableHLOToLoops : impl::StableHLOToLoopsBase<StableHLOToLoops> {
  void runOnOperation() override {
    if (failed(onMain(getOperation(), [&](func::FuncOp main) {
          Plan plan = planFunction(main, /*savesAllWrites=*/false,
                                   /*isSpecialized=*/true);
          Assembly assembly = assemble(plan, kVectorBytes);
          OwningOpRef<ModuleOp> loops = emitRoutines(
              &getContext(), llvm::to_vector_of<const Routine *>(
                                 llvm::make_pointer_range(assembly.routines)));
          getOperation().getBodyRegion().takeBody(loops->getBodyRegion());
        })))
      signalPassFailure();
  }
};

} // namespace
} // namespace statelift::engine
