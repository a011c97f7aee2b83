// The one API that the tools and the Python package share. Every function
// throws Error for a problem with the model or the inputs, and then changes
// nothing.
#pragma once

#include "Support/Error.h"
#include "Support/LoadOptions.h"
#include "Support/Specs.h"
#include "Support/TensorIO.h"

namespace statelift {

/// One of a model's entry points. It lives as long as its model.
class STATELIFT_API Signature {
public:
  virtual ~Signature() = default;

  virtual const std::string &name() const = 0;
  virtual const std::vector<TensorSpec> &inputs() const = 0;
  virtual const std::vector<TensorSpec> &outputs() const = 0;

  /// Takes and gives tensors in the order of `inputs` and `outputs`; an input
  /// that is left out is null. Each is cast to its dtype if that loses nothing
  /// but precision. The first call with some shapes compiles for them. Calls on
  /// one model take turns.
  virtual std::vector<Tensor> call(std::vector<Tensor> values) = 0;
  NamedTensors call(const NamedTensors &values);

  /// The place of an input in `inputs`.
  size_t indexOf(std::string_view input) const;
};

struct BundleOptions {
  /// All of them, if empty.
  std::vector<std::string> signatures;
  /// For inputs whose shapes the model leaves open.
  std::map<std::string, Shape, std::less<>> shapes;
  /// Inputs to compile in, which are then no arguments.
  NamedTensors constants;
};

class STATELIFT_API Model {
public:
  /// Opens a SavedModel, a frozen graph, or a .mlir file in TensorFlow's
  /// dialect.
  explicit Model(const std::filesystem::path &path,
                 const LoadOptions &options = {});
  Model(Model &&) noexcept;
  Model &operator=(Model &&) noexcept;
  ~Model();

  std::vector<std::string> signatureNames() const;
  Signature &signature(std::string_view name);
  /// The only signature, or the one named serving_default.
  Signature &defaultSignature();

  /// Those of the variables that have a value.
  std::vector<std::string> variableKeys() const;
  bool hasVariable(std::string_view keyOrName) const;
  /// A copy of the variable's value.
  Tensor variable(std::string_view keyOrName) const;

  /// The signatures, their split between clusters and the host, and the
  /// variables, for people or as JSON.
  std::string describe(bool asJson) const;
  /// The split of each signature, for Graphviz.
  std::string draw() const;

  /// Writes the folder of StableHLO that docs/bundle.md describes. Gives a
  /// warning for each signature whose checks it has to leave out.
  std::vector<std::string> writeBundle(const std::filesystem::path &folder,
                                       const BundleOptions &options) const;

  /// A table of the time that each kernel has taken so far. Needs
  /// LoadOptions::profile.
  std::string profile() const;
  /// Writes a Chrome trace of the calls so far. Needs LoadOptions::trace.
  void writeTrace(const std::filesystem::path &file) const;

  struct State;

private:
  std::unique_ptr<State> state;
};

} // namespace statelift
