#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace statelift::engine {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Engine/Passes.h.inc"

} // namespace statelift::engine
