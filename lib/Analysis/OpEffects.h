// What one op does besides giving results, apart from the ops that it runs.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// Writing implies reading, as far as order goes.
enum class Access : uint8_t { None, Read, Write };

struct OpEffects {
  /// What it does to the resources of its handle operands.
  Access handles = Access::None;
  /// State that it reaches without a handle, named by an attribute.
  Attribute state;
  Access stateAccess = Access::None;
  /// It may do anything, so it keeps its order with all other effects.
  bool unknown = false;
  /// It orders nothing, but must not be dropped.
  bool mustRun = false;

  bool isNone() const {
    return handles == Access::None && !state && !unknown && !mustRun;
  }
};

OpEffects effectsOfLeaf(Operation *op);

/// Whether some values of its operands may make an op without effects raise.
bool mayFail(Operation *op);

/// Whether `op` destroys the resource that its first operand refers to.
bool destroysResource(Operation *op);

} // namespace statelift
