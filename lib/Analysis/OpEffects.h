// The effects of a single op, without those of the regions and functions that
// it runs.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// For the ordering of ops, a write counts as a read too.
enum class Access : uint8_t { None, Read, Write };

struct OpEffects {
  /// The op's access to the resources of its handle operands.
  Access handles = Access::None;
  /// State that the op reaches without a handle, identified by an attribute. It
  /// is null if there is none.
  Attribute state;
  Access stateAccess = Access::None;
  /// The op may do anything, so it keeps its order with all other effects.
  bool unknown = false;
  /// The op has no order with others, but must not be removed.
  bool mustRun = false;

  bool isNone() const {
    return handles == Access::None && !state && !unknown && !mustRun;
  }
};

OpEffects effectsOfLeaf(Operation *op);

/// Whether `op` may raise an error for some values of its operands.
bool mayFail(Operation *op);

/// Whether `op` destroys the resource that its first operand refers to.
bool destroysResource(Operation *op);

} // namespace statelift
