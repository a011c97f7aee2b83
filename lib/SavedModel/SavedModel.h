#pragma once

#include "SavedModel/Checkpoint.h"
#include "SavedModel/FunctionLibrary.h"
#include "SavedModel/Graph.h"
#include "SavedModel/Legacy/Saver.h"
#include "Support/LoadOptions.h"
#include "Support/Specs.h"
#include "Support/TensorIO.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift {

/// The function that holds an imported signature. Its space keeps it apart from
/// TensorFlow's function names.
inline constexpr StringLiteral kSignatureFunction = "the signature";

struct SignatureSpec {
  /// Both are sorted by name.
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  /// Values for inputs that may be left out.
  NamedTensors defaults;
};

struct SavedVariable {
  std::string key;
  /// Its name is the variable's own, which need not be unique.
  TensorSpec spec;
  std::string checkpointKey;
  /// Set if it is only a part of the saved tensor.
  std::optional<SavedPart> part;
};

/// A SavedModel folder, or a frozen graph. Every function throws Error.
class SavedModel {
public:
  SavedModel(const std::filesystem::path &path, const LoadOptions &options);
  SavedModel(const SavedModel &) = delete;

  std::vector<std::string> signatureNames() const;
  SignatureSpec signature(StringRef name) const;

  const std::vector<SavedVariable> &variables() const { return savedVariables; }
  /// The saved value, which may refer to the mapped file.
  Tensor read(const SavedVariable &variable) const;

  /// A module, not yet verified, of what the signature reaches. Its function
  /// takes the inputs and returns the outputs, and finds each variable through
  /// a tf.VarHandleOp that has the variable's key as its name.
  OwningOpRef<ModuleOp> import(MLIRContext *context, StringRef name) const;

  /// How many nodes, in the graph and its functions, have that name.
  int countNodes(StringRef name) const;

private:
  bool hasObjects() const;
  void findObjectVariables();
  void findGraphVariables();
  /// The function behind a signature, in a TensorFlow 2 model.
  const proto::SavedObject::BareFunction *functionOf(StringRef name) const;
  const proto::SavedObject &object(int id) const;

  SmallVector<Value> callFunction(OpBuilder &builder, StringRef name,
                                  ValueRange inputs) const;
  Value importCapture(OpBuilder &builder, int id, Type type) const;
  SmallVector<Value> runGraph(OpBuilder &builder, StringRef name,
                              ValueRange inputs) const;

  proto::MetaGraph meta;
  Graph graph;
  FunctionLibrary library;
  Checkpoint checkpoint;
  std::vector<SavedVariable> savedVariables;
  /// The key of each variable, by its id among the objects.
  DenseMap<int, std::string> keyOfObject;
};

} // namespace statelift
