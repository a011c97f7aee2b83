#pragma once

#include "Engine/Plan/Plan.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift::engine {

/// `void (void **table)`. It returns early if a callback reports a failure.
inline constexpr StringLiteral kEntryPoint = "main";
/// `bool (void *, int32_t call, void **addresses)`: false if it failed.
inline constexpr StringLiteral kLibraryCallback = "statelift_library";
/// `void (void *, int32_t check, uint64_t *witnesses)`.
inline constexpr StringLiteral kCheckCallback = "statelift_check_failed";

/// The code of a plan, for a machine with vectors of this size.
OwningOpRef<ModuleOp> emitLoops(const Plan &plan, int64_t vectorBytes);

} // namespace statelift::engine
