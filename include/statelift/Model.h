// The one API that the tools and the Python package share. Every function
// throws Error for a problem with the model or the inputs, and then changes
// nothing. Threads may use a model at once, and the outcome is as if they had
// taken turns.
#pragma once

#include "statelift/Error.h"
#include "statelift/Exports.h"
#include "statelift/LoadOptions.h"
#include "statelift/Specs.h"
#include "statelift/TensorIO.h"

#include <set>

namespace statelift {

/// One of a model's entry points: a signature, a saved tf.function, or one of a
/// function's traces. It lives as long as its model.
///
/// A function has the inputs and outputs of all its traces. A call runs the
/// trace that its inputs choose, and an output that this one lacks is null.
class STATELIFT_API Signature {
public:
  virtual ~Signature() = default;

  virtual const std::string &name() const = 0;
  virtual const std::vector<TensorSpec> &inputs() const = 0;
  virtual const std::vector<TensorSpec> &outputs() const = 0;

  /// Takes and gives tensors in the order of `inputs` and `outputs`; an input
  /// that is left out is null. Each is cast to its dtype if that loses nothing
  /// but precision. The first call with some shapes compiles for them. Calls
  /// that write nothing overlap, as do those on different forks. This form
  /// allocates nothing but the outputs.
  virtual void call(std::span<const Tensor> values,
                    std::span<Tensor> results) = 0;
  std::vector<Tensor> call(const std::vector<Tensor> &values);
  NamedTensors call(const NamedTensors &values);

  /// Returns the place of an input in `inputs`.
  virtual size_t indexOf(std::string_view input) const = 0;
  /// Returns `value` as a call takes it for that input, or the input's default
  /// if `value` is null.
  virtual Tensor accept(size_t index, Tensor value) const = 0;

  /// Returns what a bundle holds of it, with `shapes` and `constants` as in
  /// BundleOptions.
  virtual PureFunction toStableHLO(const NamedShapes &shapes,
                                   const NamedTensors &constants) = 0;
  /// Returns the form that `to_jax` merges into a JAX program. It also checks
  /// that each value fits the dtype that it is converted to.
  virtual PureFunction toJax(const NamedShapes &shapes,
                             const NamedTensors &constants,
                             const JaxDTypes &dtypes) = 0;

  virtual bool isFunction() const { return false; }
  /// Returns the name of a function's positional argument. Throws for a
  /// signature.
  virtual std::string nameOfArgument(size_t position) const = 0;
  /// Returns the trace that a function runs for `values`, and replaces them by
  /// that trace's inputs. A null value is Python's None. The `literals` name
  /// the values that were written as numbers or lists, and so have no dtype of
  /// their own. A signature returns itself.
  virtual Signature &chooseTrace(NamedTensors &values,
                                 const std::set<std::string> &literals) {
    return *this;
  }
  /// Returns the trace that is left if a function's Python values have their
  /// defaults, and throws unless there is exactly one.
  virtual Signature &onlyTrace() { return *this; }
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

  /// Returns a model with the same code and a state of its own, which starts as
  /// this one's is now. Neither sees the other's later writes, and either may
  /// outlive the other. They share each tensor and table until it is written.
  Model fork() const;

  std::vector<std::string> signatureNames() const;
  /// If no signature has that name, returns the function that does.
  Signature &signature(std::string_view name);
  /// Returns the only signature, or the one named serving_default. If there is
  /// none, returns the only function, or `__call__`.
  Signature &defaultSignature();

  /// Returns the shortest path of attributes to each saved tf.function.
  std::vector<std::string> functionNames() const;
  /// `path` is as in `encoder.call`, or names a trace, as in `call.trace_0`.
  Signature &function(std::string_view path);
  bool hasFunction(std::string_view path) const;

  /// Returns the keys of the variables that have a value.
  std::vector<std::string> variableKeys() const;
  bool hasVariable(std::string_view keyOrName) const;
  /// Returns a copy of the variable's value.
  Tensor variable(std::string_view keyOrName) const;
  /// Gives the variable a copy of `value`, which is cast as an input is.
  void setVariable(std::string_view keyOrName, const Tensor &value);
  /// Puts the variables and tables back as they were when it was opened.
  void reset();

  /// Writes the model's state as a .safetensors or .npz file.
  void saveState(const std::filesystem::path &file) const;
  /// Takes all of a file's state, or none of it. The file must have each
  /// numeric variable of the checkpoint. Any other state that it lacks is
  /// reset.
  void loadState(const std::filesystem::path &file);
  /// Writes a SavedModel that has the current variables and tables.
  void save(const std::filesystem::path &folder) const;
  /// These throw now what `saveState` and `save` would throw after a long run,
  /// short of a full disk.
  void checkSaveState(const std::filesystem::path &file) const;
  void checkSave(const std::filesystem::path &folder) const;

  /// Describes the signatures, their split between clusters and the host, and
  /// the variables, for people or as JSON.
  std::string describe(bool asJson) const;
  /// Draws the split of each signature, for Graphviz.
  std::string draw() const;

  /// Writes the folder of StableHLO that docs/bundle.md describes. Returns a
  /// note for each signature whose caller has to look at `_error`.
  std::vector<std::string> writeBundle(const std::filesystem::path &folder,
                                       const BundleOptions &options) const;
  /// Writes the folder of a C library, which docs/library.md describes.
  void writeLibrary(const std::filesystem::path &folder,
                    const LibraryOptions &options) const;

  /// Returns a table of the time that each kernel has taken so far, in this
  /// model and its forks. Needs LoadOptions::profile.
  std::string profile() const;
  /// Writes a Chrome trace of the calls so far. Needs LoadOptions::trace.
  void writeTrace(const std::filesystem::path &file) const;

private:
  struct Implementation;
  explicit Model(std::unique_ptr<Implementation> self);

  std::unique_ptr<Implementation> self;
};

/// Describes the placeholders and the ends of a frozen graph, which cannot be
/// opened until some are named as feeds and fetches. Returns an empty optional
/// if `path` is no frozen graph.
STATELIFT_API std::optional<std::string>
describeFrozenGraph(const std::filesystem::path &path, bool asJson);

} // namespace statelift
