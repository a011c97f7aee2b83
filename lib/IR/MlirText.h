#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

#include <filesystem>

namespace statelift {

/// Parses and verifies an untrusted .mlir file. Throws Error.
OwningOpRef<ModuleOp> readMlir(const std::filesystem::path &path,
                               MLIRContext &context);

} // namespace statelift
