// Brings MLIR's names, and the LLVM containers that we use, into our namespace.
#pragma once

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"

namespace statelift {
using namespace mlir;
using llvm::MapVector;
using llvm::StringMap;
} // namespace statelift
