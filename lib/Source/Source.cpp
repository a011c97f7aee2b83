#include "Source/Source.h"

#include "Base/ProcessForks.h"
#include "Catalog/Coverage.h"
#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "IR/MlirText.h"
#include "SavedModel/ImportSignature.h"
#include "SavedModel/ModelPath.h"
#include "Source/CallSites.h"
#include "Source/Declarations.h"
#include "Source/Initialization.h"
#include "Source/RandomStreams.h"
#include "mlir/IR/Verifier.h"

namespace statelift {
namespace {

class SavedModelSource : public Source {
public:
  SavedModelSource(const std::filesystem::path &path,
                   const LoadOptions &options, MLIRContext &context,
                   Store &store)
      : model(path, options), context(context), store(store),
        initialization(findInitializers(model)) {
    store.files = model.files.get();
    for (const SavedTable &saved : model.state.tables)
      addSavedTable(model, saved, store.tables);
    for (const SavedVariable &saved : model.state.variables)
      store.variables
          .add(saved.key, saved.spec,
               [this, &saved] { return read(saved, model.checkpoint); })
          .declared->shape = saved.declaredShape;
    for (const auto &[node, key] : model.state.keyOfNode)
      if (node != key)
        store.variables.addAlias(node, store.variables.get(key));
  }

  std::vector<std::string> signatureNames() const override {
    return model.signatureNames();
  }
  SignatureSpec signature(StringRef name) const override {
    return model.signature(name);
  }

  OwningOpRef<ModuleOp> import(StringRef name) const override {
    ForkBarrier barrier;
    return prepare(importSignature(model, &context, name));
  }

  void initialize(std::optional<StringRef> signature, Run run) override {
    if (!signature)
      initialization.runAtLoad(byNames(run));
    else if (!initialization.isDone())
      initialization.runFor(stateUsedBy(model, *signature), byNames(run));
  }

  void initializeState(Run run) override {
    std::vector<std::string> names;
    for (const auto &[name, spec] : store.tables.specs)
      if (!spec.isStatic)
        names.push_back(name);
    initialization.runForState(names, byNames(run));
  }

  const SavedModel *savedModel() const override {
    return isSavedModelFile(model.graphFile) ? &model : nullptr;
  }

private:
  std::function<void(ArrayRef<std::string>)> byNames(Run run) const {
    return [this, run](ArrayRef<std::string> names) { run(importAll(names)); };
  }

  OwningOpRef<ModuleOp> importAll(ArrayRef<std::string> initializers) const {
    ForkBarrier barrier;
    return prepare(importInitializers(model, &context, initializers));
  }

  /// Verifies the module, and adds its variables to the store.
  OwningOpRef<ModuleOp> prepare(OwningOpRef<ModuleOp> module) const {
    DiagnosticCapture capture(&context);
    if (failed(verify(*module))) {
      // The likely cause is a custom op, whose result types we had to guess.
      std::string missing = reportMissingRules(*module);
      require(missing.empty(), missing);
      capture.check(failure());
    }
    addUnsavedVariables(*module, store.variables);
    declareTables(*module, store.tables);
    addRandomStreams(*module, store.variables, sites);
    return module;
  }

  SavedModel model;
  MLIRContext &context;
  Store &store;
  Initialization initialization;
  SavedCallSites sites{model};
};

class MlirSource : public Source {
public:
  MlirSource(const std::filesystem::path &path, MLIRContext &context,
             Store &store) {
    module = readMlir(path, context);
    addUnsavedVariables(*module, store.variables);
    nameTables(*module);
    declareTables(*module, store.tables);
    addRandomStreams(*module, store.variables, MlirCallSites(*module));
  }

  std::vector<std::string> signatureNames() const override {
    std::vector<std::string> names;
    for (auto function : module.get().getOps<func::FuncOp>())
      if (function.isPublic())
        names.push_back(function.getName().str());
    return names;
  }

  SignatureSpec signature(StringRef name) const override {
    auto function = module.get().lookupSymbol<func::FuncOp>(name);
    require(function.getBody().hasOneBlock(), "the function '", name,
            "' needs a body of one block");
    SignatureSpec spec;
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      spec.inputs.push_back(specOf(text("arg", index), type));
    for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
      spec.outputs.push_back(specOf(text("result", index), type));
    return spec;
  }

  OwningOpRef<ModuleOp> import(StringRef name) const override {
    OwningOpRef<ModuleOp> copy = module.get().clone();
    for (auto function : copy->getOps<func::FuncOp>())
      if (function.getName() != name)
        function.setPrivate();
    return copy;
  }

private:
  OwningOpRef<ModuleOp> module;
};

} // namespace

std::unique_ptr<Source> Source::open(const std::filesystem::path &path,
                                     const LoadOptions &options,
                                     MLIRContext &context, Store &store) {
  ForkBarrier barrier;
  std::filesystem::path file = findModelFile(path);
  if (hasExtension(file, ".mlir"))
    return std::make_unique<MlirSource>(file, context, store);
  return std::make_unique<SavedModelSource>(file, options, context, store);
}

} // namespace statelift
