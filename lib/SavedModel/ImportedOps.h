#pragma once

#include "Catalog/Coverage.h"

namespace statelift {

/// Returns the ops that have no rule or kernel, but that the import rewrites
/// into ops that do.
OpFamilies opsOfImport();

} // namespace statelift
