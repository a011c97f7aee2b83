// A TensorFlow 2 model says twice what its functions capture: as objects, which
// Python's loader follows, and as nodes of the main graph, which a session and
// TensorFlow Serving run. We run the main graph, in which a signature's keys
// name its tensors, with the objects in the place of those nodes.
//
// Keras 3 saves each weight twice, and gives each of the two its own copy.
#pragma once

#include "SavedModel/SavedModel.h"

namespace statelift {

/// An edge of the main graph that stands for an object.
struct Capture {
  StringRef edge;
  int object;
  /// A function that takes it, and as which of its arguments.
  StringRef function;
  unsigned argument;
};

/// Those that a signature needs. Throws Error.
std::vector<Capture> findCaptures(const SavedModel &model, StringRef signature);

/// For each tensor of the checkpoint that the main graph gives a signature, the
/// key of the variable that the object graph gives it there. Throws Error.
std::map<std::string, std::string> findSessionBindings(const SavedModel &model);

} // namespace statelift
