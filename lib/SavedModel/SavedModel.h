#pragma once

#include "Formats/ModelFiles.h"
#include "SavedModel/SavedFunctions.h"
#include "SavedModel/SavedState.h"
#include "mlir/IR/BuiltinOps.h"
#include "statelift/LoadOptions.h"

namespace statelift {

/// The name of the function that holds an imported signature. It has a space,
/// so it cannot clash with one of TensorFlow's.
inline constexpr StringLiteral kSignatureFunction = "the signature";

struct SignatureSpec {
  /// Both are sorted by name, but for a trace's, which are in its own order.
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  /// Values for inputs that may be left out.
  NamedTensors defaults;
};

/// A SavedModel folder, or a frozen graph. Every function throws Error. Several
/// threads may use the const members at once.
class SavedModel {
public:
  SavedModel(const std::filesystem::path &path, const LoadOptions &options);
  SavedModel(const SavedModel &) = delete;

  std::vector<std::string> signatureNames() const;
  /// `name` is that of a signature, or one that `findTrace` knows.
  SignatureSpec signature(StringRef name) const;
  /// Returns the trace that `name` stands for. It is empty if there is none, or
  /// if a signature has that name.
  std::optional<SavedTrace> findTrace(StringRef name) const;
  /// Returns the edges of the main graph that a signature computes: its
  /// outputs, in order. If it has none, the result is a control edge from its
  /// call.
  std::vector<std::string> targetsOf(StringRef signature) const;
  /// Returns the nodes that a signature's targets need. The search stops at its
  /// inputs, and at the edges `cuts`.
  NodeList nodesOf(StringRef signature, ArrayRef<StringRef> cuts = {}) const;

  std::filesystem::path pathOf(const proto::AssetFile &asset) const;
  /// The key of a variable, given its id among the objects.
  const std::string &keyOfVariable(int id) const;
  /// Reads a saved table's keys and values.
  std::pair<Tensor, Tensor> read(const SavedTable &table) const;

  /// The absolute path of the SavedModel's folder, or of the folder that holds
  /// a frozen graph.
  const std::filesystem::path folder;
  /// The name of the graph file within the folder.
  const std::filesystem::path graphFile;
  const std::unique_ptr<ModelFiles> files;
  proto::MetaGraph meta;
  const Graph graph;
  const FunctionLibrary library;
  const Objects objects;
  const SavedFunctions functions{objects, library};
  const std::vector<proto::AssetFile> assets;
  const Checkpoint checkpoint;
  SavedState state;
};

} // namespace statelift
