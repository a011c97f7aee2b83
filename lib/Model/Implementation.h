// What stands behind a Model.
#pragma once

#include "Driver/CompiledSignature.h"
#include "Source/Source.h"
#include "statelift/Model.h"
#include "llvm/Support/JSON.h"

#include <mutex>

namespace statelift {

class LoadedSignature : public Signature {
public:
  LoadedSignature(Model::State &model, std::string name);

  const std::string &name() const override { return ownName; }
  const std::vector<TensorSpec> &inputs() const override { return spec.inputs; }
  const std::vector<TensorSpec> &outputs() const override {
    return spec.outputs;
  }
  void call(std::span<const Tensor> values, std::span<Tensor> results) override;
  using Signature::call;
  Tensor accept(size_t index, Tensor value) const override;
  PureFunction toStableHLO(const NamedShapes &shapes,
                           const NamedTensors &constants) override;
  PureFunction toJax(const NamedShapes &shapes, const NamedTensors &constants,
                     const JaxDTypes &dtypes) override;

  /// The model's mutex must be held.
  CompiledSignature &routine();

private:
  Model::State &model;
  std::string ownName;
  SignatureSpec spec;
  std::optional<CompiledSignature> imported;
  bool isInitialized = false;
};

struct Model::State {
  State(const std::filesystem::path &path, const LoadOptions &options);

  /// The mutex must be held.
  LoadedSignature &signature(std::string_view name);
  /// Runs the initializers that a signature needs, or else those that the
  /// variables do.
  void initialize(std::optional<StringRef> signature);
  /// Gives the store all the state that any signature has, with its starting
  /// values. Until then, it has only what the checkpoint and the calls brought.
  void completeVariables();
  /// By its key or its own name. Null if there is none.
  Variable *findVariable(std::string_view keyOrName);
  /// Throws Error where that gives null.
  Variable &variable(std::string_view keyOrName);

  Environment environment;
  Watch &mutex = environment.watch;
  Variables &variables = environment.store.variables;
  std::unique_ptr<Source> source;
  std::map<std::string, LoadedSignature, std::less<>> signatures;

private:
  void runInitializer(OwningOpRef<ModuleOp> module);

  bool isComplete = false;
};

/// The dtype and the shape, in which an open size is null, as is an open rank.
llvm::json::Object toJson(DType dtype, const std::optional<Shape> &shape);

} // namespace statelift
