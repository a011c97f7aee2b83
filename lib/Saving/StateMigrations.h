// Bringing the state files of earlier releases up to date.
#pragma once

#include "SavedModel/SavedModel.h"
#include "State/Variables.h"

namespace statelift {

/// Whether it is a random stream as version 0.1 stored them.
bool isStreamOfThreeNumbers(StringRef key, const Shape &shape);

/// Whether the key names a TensorFlow 1 variable's node that the saver does not
/// restore. Version 0.1 restored it all the same, and stored it by that name.
bool isUnrestoredNode(StringRef key, const SavedModel *model);

/// Rewrites what version 0.1 stored in another way. It changes no variable.
/// `model` is null if it is no SavedModel.
void migrateState(NamedTensors &tensors, const Variables &variables,
                  const SavedModel *model);

} // namespace statelift
