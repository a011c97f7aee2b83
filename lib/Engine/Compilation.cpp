#include "Engine/Compilation.h"

#include "Base/ProcessForks.h"
#include "Dialect/Library/Ops.h"
#include "Engine/Codegen/Assembler.h"
#include "Engine/Codegen/CodeCache.h"
#include "Engine/Codegen/NativeCode.h"
#include "Engine/Rewrite/OpenSizes.h"
#include "Engine/Rewrite/Prepare.h"
#include "Exec/Kernels/Widening.h"

namespace statelift::engine {

struct Compilation::Planned {
  Plan plan;
  /// Its routines refer to the plan.
  Assembly assembly;
  int threads;
};

Compilation::Compilation(func::FuncOp function, const CompileOptions &options) {
  ForkBarrier barrier;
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
  planned = std::make_unique<Planned>(
      planFunction(function, options.savesAllWrites, !options.sharesKernels),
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

} // namespace statelift::engine
