// The attributes that record why an op is not compiled together with the ops
// around it. The value of each is a string that gives the reason to the user.
#pragma once

#include "IR/Mlir.h"

namespace statelift {

/// Marks an op whose shapes depend on the values of its inputs. Clustering
/// starts a new cluster at the op, so that those values are known when it is
/// compiled.
inline constexpr StringLiteral kNeedsValues = "statelift.needs_values";

/// Marks an op whose shapes are not static even at the start of a cluster.
/// Clustering leaves the branches and loops around it on the host.
inline constexpr StringLiteral kNotStatic = "statelift.not_static";

/// Marks an op that clustering has left on the host.
inline constexpr StringLiteral kHostReason = "statelift.host";

} // namespace statelift
