// Changes to a model that still let it parse, as few changes of bytes do.
#pragma once

#include "SavedModel/Graph/saved_model.pb.h"

namespace statelift::fuzz {

/// Makes a change or two, the same ones for the same seed.
void mutate(proto::SavedModel &model, unsigned seed);
/// The same for MLIR's text, in whole words and lines.
void mutate(std::string &mlir, unsigned seed);

} // namespace statelift::fuzz
