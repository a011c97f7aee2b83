#pragma once

#include "SavedModel/Checkpoint.h"
#include "SavedModel/FunctionLibrary.h"
#include "SavedModel/Graph.h"
#include "SavedModel/Legacy/Saver.h"
#include "SavedModel/Objects.h"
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
  /// The shapes that it may take, which the saved one is among.
  std::optional<Shape> declaredShape;
  std::string checkpointKey;
  /// Set if it is only a part of the saved tensor.
  std::optional<SavedPart> part;
};

uint64_t hashOfFile(const std::filesystem::path &file);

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

  /// The key of a variable, given its id among the objects.
  const std::string &keyOfVariable(int id) const;

  /// The tables whose contents the checkpoint holds.
  const std::vector<SavedTable> &tables() const { return savedTables; }
  /// The keys and their values.
  std::pair<Tensor, Tensor> read(const SavedTable &table) const;

  /// How many nodes, in the graph and its functions, have that name.
  int countNodes(StringRef name) const;

  /// Where its files are, or those beside a frozen graph. It is absolute.
  const std::filesystem::path folder;
  proto::MetaGraph meta;
  /// The name of the file of its graphs, and a hash of what that held.
  const std::filesystem::path graphFile;
  const uint64_t graphHash;
  const Graph graph;
  const FunctionLibrary library;
  const Objects objects;
  const std::vector<proto::AssetFile> assets;
  const Checkpoint checkpoint;

private:
  proto::CheckpointObjects readCheckpointObjects() const;
  void findObjectVariables(const proto::CheckpointObjects &saved);
  void findObjectTables(const proto::CheckpointObjects &saved);
  void findGraphVariables();

  std::vector<SavedTable> savedTables;
  std::vector<SavedVariable> savedVariables;
  /// The key of each variable, by its id among the objects.
  DenseMap<int, std::string> keyOfObject;
};

} // namespace statelift
