// Keras 3 saves each weight twice. The object graph, which Python's loader and
// we follow, gives a signature one copy. The main graph, which a session and
// TensorFlow Serving run, gives it the other.
#pragma once

#include "SavedModel/SavedModel.h"

namespace statelift {

/// For each tensor of the checkpoint that the main graph gives a signature, the
/// key of the variable that the object graph gives it there. Throws Error.
std::map<std::string, std::string> findSessionBindings(const SavedModel &model);

} // namespace statelift
