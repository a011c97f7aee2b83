#pragma once

#include "Formats/ModelFiles.h"
#include "SavedModel/SavedState.h"
#include "mlir/IR/BuiltinOps.h"
#include "statelift/LoadOptions.h"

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

/// A SavedModel folder, or a frozen graph. Every function throws Error.
class SavedModel {
public:
  SavedModel(const std::filesystem::path &path, const LoadOptions &options);
  SavedModel(const SavedModel &) = delete;

  std::vector<std::string> signatureNames() const;
  SignatureSpec signature(StringRef name) const;
  /// The edges of the main graph that it runs: its outputs in their order, or
  /// with none, its call.
  std::vector<std::string> targetsOf(StringRef signature) const;
  /// The nodes that those need, short of its inputs and of the edges `cuts`.
  NodeList nodesOf(StringRef signature, ArrayRef<StringRef> cuts = {}) const;

  std::filesystem::path pathOf(const proto::AssetFile &asset) const;
  /// The key of a variable, given its id among the objects.
  const std::string &keyOfVariable(int id) const;
  /// The keys and their values.
  std::pair<Tensor, Tensor> read(const SavedTable &table) const;

  /// Where its files are, or those beside a frozen graph. It is absolute.
  const std::filesystem::path folder;
  /// The name of the file of its graphs.
  const std::filesystem::path graphFile;
  const std::unique_ptr<ModelFiles> files;
  proto::MetaGraph meta;
  const Graph graph;
  const FunctionLibrary library;
  const Objects objects;
  const std::vector<proto::AssetFile> assets;
  const Checkpoint checkpoint;
  SavedState state;
};

} // namespace statelift
