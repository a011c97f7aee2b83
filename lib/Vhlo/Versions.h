// The versions of VHLO's ops that we can read.
#pragma once

#include "Text/Llvm.h"

namespace statelift::vhlo {

struct OpVersion {
  /// The op's name in StableHLO.
  StringRef name;
  /// The names of its attributes, in the order in which they are stored.
  SmallVector<StringRef, 0> properties;
};

/// Looks up a name such as `gather_v2`. Returns none for a later version than
/// we know, since it may mean something else.
std::optional<OpVersion> findVersion(StringRef versionedName);

} // namespace statelift::vhlo
