#include "Engine/Compilation.h"

#include "Base/ProcessForks.h"
#include "Dialect/Library/Ops.h"
#include "Engine/AheadOfTime.h"
#include "Engine/Codegen/Assembler.h"
#include "Engine/Codegen/CodeCache.h"
#include "Engine/Codegen/NativeCode.h"
#include "Engine/Rewrite/OpenSizes.h"
#include "Engine/Rewrite/Prepare.h"
#include "Exec/Kernels/Widening.h"

namespace statelift::engine {
namespace {

Plan rewriteAndPlan(func::FuncOp function, const CompileOptions &options) {
  requireSupported(function);
  for (auto [index, isUnwritten] : llvm::enumerate(options.isUnwritten))
    if (isUnwritten)
      function.setArgAttr(index, library::kUnwritten,
                          UnitAttr::get(function.getContext()));
  if (options.allowsBFloat16 && exec::hasBFloat16Products())
    function->setAttr(library::kBFloat16, UnitAttr::get(function.getContext()));
  if (!options.sharesKernels)
    skipIdlePadding(function);
  prepare(function);
  return planFunction(function, options.savesAllWrites, !options.sharesKernels);
}

} // namespace

struct Compilation::Planned {
  Plan plan;
  /// Its routines refer to the plan.
  Assembly assembly;
  int threads;
};

Compilation::Compilation(func::FuncOp function, const CompileOptions &options) {
  ForkBarrier barrier;
  planned = std::make_unique<Planned>(rewriteAndPlan(function, options),
                                      Assembly(), options.threads);
  planned->assembly = assemble(planned->plan, hostVectorBytes(),
                               options.sharesKernels, options.profile);
}

Compilation::Compilation(Compilation &&) noexcept = default;
Compilation::~Compilation() = default;

exec::Executable Compilation::finish() && {
  ForkBarrier barrier;
  std::unique_ptr<Planned> taken = std::move(planned);
  auto &[listing, routines] = taken->assembly;
  listing.routines = loadRoutines(routines, taken->threads);
  return exec::Executable(std::move(listing));
}

std::vector<ObjectCode> compileAheadOfTime(func::FuncOp function,
                                           const CompileOptions &options,
                                           ArrayRef<Processor> processors,
                                           StringRef prefix) {
  ForkBarrier barrier;
  Plan plan = rewriteAndPlan(function, options);
  std::vector<ObjectCode> codes;
  for (const Processor &processor : processors) {
    auto [listing, routines] =
        assemble(plan, processor.vectorBytes(), options.sharesKernels);
    listing.routines.resize(routines.size());
    std::string own = prefix.str() + std::to_string(codes.size()) + ".";
    codes.push_back(
        {std::move(listing), own,
         compileRoutines(routines, processor, own, options.threads)});
  }
  return codes;
}

} // namespace statelift::engine
