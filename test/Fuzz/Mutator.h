// Structure-aware mutations. They leave a model parseable, which random changes
// of bytes seldom do.
#pragma once

#include "SavedModel/Graph/saved_model.pb.h"

namespace statelift::fuzz {

/// Makes one or two changes, which depend only on the seed.
void mutate(proto::SavedModel &model, unsigned seed);
/// Mutates MLIR text, in whole words and lines.
void mutate(std::string &mlir, unsigned seed);

} // namespace statelift::fuzz
