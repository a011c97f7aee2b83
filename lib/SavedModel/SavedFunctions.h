// The tf.functions that a TensorFlow 2 model has as attributes. TensorFlow
// saves a graph for each set of arguments that a function was traced with. To
// all that compiles and runs it, such a trace is a signature.
#pragma once

#include "SavedModel/Graph/FunctionLibrary.h"
#include "SavedModel/Graph/Objects.h"
#include "SavedModel/Graph/Structures.h"

namespace statelift {

struct SavedTrace {
  /// Whether its Python values are those of a call that gives none.
  bool hasDefaultValues() const;

  /// The function's path, then `.trace_` and a number.
  std::string name;
  /// The name of its graph in the library.
  std::string graph;
  Leaves inputs;
  std::vector<TensorSpec> outputs;
  /// The leaves of the defaults, by the name of their parameter.
  std::map<std::string, NamedTensors> defaults;
  /// Why it cannot be called, if it cannot.
  std::optional<Error> problem;
};

struct SavedFunction {
  /// Returns the trace that is left if the Python values have their defaults.
  /// Throws Error unless there is exactly one.
  const SavedTrace &onlyTrace() const;
  /// Returns the name of a positional argument, or "" if it takes too few.
  std::string nameOfArgument(size_t position) const;

  std::string path;
  std::vector<std::string> parameters;
  /// The parameter that takes any further positional arguments, or "".
  std::string rest;
  /// The traces, in the order in which TensorFlow tries them.
  std::vector<SavedTrace> traces;
};

/// Describes a trace's arguments, as in "x: float32[?, 3], training=False".
std::string describeArguments(const SavedTrace &trace);
/// Spells a Python value.
std::string describeValue(const Tensor &value);

/// Reads the functions when they are asked for, since a Keras model has several
/// for each layer. Every function throws Error.
class SavedFunctions {
public:
  SavedFunctions(const Objects &objects, const FunctionLibrary &library)
      : objects(objects), library(library) {}

  /// Returns the shortest path to each function that has a trace, sorted.
  std::vector<std::string> paths() const;
  /// Returns the function at any path of attributes. An object's path stands
  /// for its `__call__`.
  std::optional<SavedFunction> find(StringRef path) const;
  /// Returns the trace of that name or, given a function's path, its
  /// `onlyTrace`.
  std::optional<SavedTrace> findTrace(StringRef name) const;

private:
  const proto::SavedObject *objectAt(StringRef path) const;

  const Objects &objects;
  const FunctionLibrary &library;
};

} // namespace statelift
