// Bringing the state files of earlier releases up to date.
#pragma once

#include "SavedModel/SavedModel.h"
#include "State/Variables.h"

namespace statelift {

/// Whether the key and shape are those of a random stream from version 0.1.
bool isStreamOfThreeNumbers(StringRef key, const Shape &shape);

/// Whether the key names a TensorFlow 1 variable's node that the saver does not
/// restore. Version 0.1 restored it all the same, and stored it by that name.
bool isUnrestoredNode(StringRef key, const SavedModel *model);

/// Converts the tensors of a state file from version 0.1 to the present keys
/// and formats. `model` is null if the model is not a SavedModel.
void migrateState(NamedTensors &tensors, const Variables &variables,
                  const SavedModel *model);

} // namespace statelift
