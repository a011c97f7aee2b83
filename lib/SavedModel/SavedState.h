// Which tensors of its checkpoint a model's variables and tables start with.
// Every function throws Error.
#pragma once

#include "SavedModel/Checkpoint/Checkpoint.h"
#include "SavedModel/Graph/Objects.h"
#include "SavedModel/Graph/SharedNames.h"
#include "SavedModel/Legacy/Saver.h"
#include "statelift/Specs.h"

namespace statelift {

struct SavedVariable {
  std::string key;
  /// Its name is the variable's own, which need not be unique.
  TensorSpec spec;
  /// The shapes that it may take, which the saved one is among.
  std::optional<Shape> declaredShape;
  std::string checkpointKey;
  /// Set if it is only a part of the saved tensor.
  std::optional<SavedPart> part;
};

/// The value that it starts with, in memory of its own.
Tensor read(const SavedVariable &variable, const Checkpoint &checkpoint);

/// Whether two tensors have the same type, and the same bits or strings.
bool areSame(const Tensor &a, const Tensor &b);

struct SavedState {
  /// Several that have one key are one variable, which is saved several times.
  std::vector<SavedVariable> variables;
  /// The tables whose contents the checkpoint holds.
  std::vector<SavedTable> tables;
  /// The key of each variable, by its id among the objects.
  DenseMap<int, std::string> keyOfObject;
  /// In a TensorFlow 1 model, the same by each node that declares it.
  std::map<std::string, std::string, std::less<>> keyOfNode;
};

/// For a TensorFlow 2 model. It reserves the variables' keys in `names`.
SavedState findObjectState(const Objects &objects,
                           const FunctionLibrary &library,
                           const Checkpoint &checkpoint, SharedNames &names);

/// For a TensorFlow 1 model. It makes the variables' keys their `names`.
SavedState findGraphState(const proto::MetaGraph &meta, const Graph &graph,
                          const FunctionLibrary &library,
                          const Checkpoint &checkpoint, SharedNames &names);

} // namespace statelift
