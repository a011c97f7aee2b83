#include "Driver/Environment.h"

#include "Base/ProcessForks.h"
#include "Dialect/Registry.h"

namespace statelift {

std::unique_ptr<MLIRContext> makeContext() {
  ForkBarrier barrier;
  DialectRegistry registry;
  registerDialects(registry);
  auto context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->loadAllAvailableDialects();
  return context;
}

} // namespace statelift
