// Matches a model's variables and tables to the tensors of its checkpoint.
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
  /// The spec's name is the variable's own name, which need not be unique.
  TensorSpec spec;
  /// The declared shape, which may have open sizes. The saved shape conforms to
  /// it.
  std::optional<Shape> declaredShape;
  std::string checkpointKey;
  /// This is set if the variable is only a part of the saved tensor.
  std::optional<SavedPart> part;
};

/// Reads the variable's initial value into new memory.
Tensor read(const SavedVariable &variable, const Checkpoint &checkpoint);

/// Whether two tensors have the same type, and the same bits or strings.
bool areSame(const Tensor &a, const Tensor &b);

struct SavedState {
  /// A variable that is saved several times has several entries, with the same
  /// key.
  std::vector<SavedVariable> variables;
  /// The tables whose contents the checkpoint holds.
  std::vector<SavedTable> tables;
  /// The key of each variable, by its id among the objects.
  DenseMap<int, std::string> keyOfObject;
  /// In a TensorFlow 1 model, the key of each variable by the name of each node
  /// that declares it.
  std::map<std::string, std::string, std::less<>> keyOfNode;
};

/// Finds the state of a TensorFlow 2 model, and reserves the variables' keys in
/// `names`.
SavedState findObjectState(const Objects &objects,
                           const FunctionLibrary &library,
                           const Checkpoint &checkpoint, SharedNames &names);

/// Finds the state of a TensorFlow 1 model. Each variable's key is its name in
/// `names`.
SavedState findGraphState(const proto::MetaGraph &meta, const Graph &graph,
                          const FunctionLibrary &library,
                          const Checkpoint &checkpoint, SharedNames &names);

} // namespace statelift
