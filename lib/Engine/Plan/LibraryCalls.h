// From ops to the parameters of the library kernels that run them. Their sizes
// are encoded, as in an attribute.
#pragma once

#include "Exec/Listing.h"
#include "IR/Mlir.h"

namespace statelift::engine {

/// `op` must be one for which `usesLibrary` holds.
exec::LibraryCall libraryCallFor(Operation *op);

/// Describes the windows that `write`, a scatter or the update of a slice,
/// overwrites in `argument`.
exec::SaveWindows saveOfWindows(unsigned argument, Operation *write);

} // namespace statelift::engine
