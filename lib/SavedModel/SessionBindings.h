// A TensorFlow 2 model records its functions' captures twice: as objects, which
// Python's loader follows, and as nodes of the main graph, which a session and
// TensorFlow Serving run. We run the main graph, since only there do a
// signature's keys name tensors, but replace those nodes with the objects.
//
// The two records can differ: Keras 3 saves each weight twice, and binds one
// copy to the object and the other to the node.
#pragma once

#include "SavedModel/SavedModel.h"

namespace statelift {

/// An edge of the main graph that stands for an object.
struct Capture {
  StringRef edge;
  int object;
  /// A function that captures the object, and the index of that argument.
  StringRef function;
  unsigned argument;
};

/// Returns the captures that a signature needs. Throws Error.
std::vector<Capture> findCaptures(const SavedModel &model, StringRef signature);

/// Maps the checkpoint key that a session would bind to each capture to the key
/// of the variable that the object graph binds to it. Throws Error.
std::map<std::string, std::string> findSessionBindings(const SavedModel &model);

} // namespace statelift
