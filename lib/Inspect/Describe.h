// What `statelift inspect` shows.
#pragma once

#include "Driver/Module.h"
#include "llvm/Support/JSON.h"

namespace statelift {

/// These do the work of Model::describe and Model::draw.
std::string describeModule(Module &module, bool asJson);
std::string drawModule(Module &module);

/// Returns the dtype and the shape. An open size is null, as is an open rank.
llvm::json::Object toJson(DType dtype, const std::optional<Shape> &shape);

} // namespace statelift
