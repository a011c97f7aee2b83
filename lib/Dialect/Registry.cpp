#include "Dialect/Registry.h"

#include "Dialect/Device/Ops.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/StableHLO/Ops.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

void registerDialects(DialectRegistry &registry) {
  registry.insert<func::FuncDialect, tf::TFTypeDialect, tf::TFDialect,
                  device::DeviceDialect, executor::ExecutorDialect,
                  hlo::StableHLODialect, MhloDialect, StateliftDialect>();
}

} // namespace statelift
