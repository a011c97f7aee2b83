#include "Source/Source.h"

#include "Base/ProcessForks.h"
#include "Catalog/Coverage.h"
#include "Dialect/TF/Ops.h"
#include "IR/Bytecode.h"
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
                   const LoadOptions &options, Schema &schema)
      : model(path, options), schema(schema),
        initialization(findInitializers(model)) {
    schema.files = model.files.get();
    for (const SavedTable &saved : model.state.tables)
      addSavedTable(model, saved, schema.tables);
    for (const SavedVariable &saved : model.state.variables)
      schema.variables.add(
          {.key = saved.key,
           .spec = saved.spec,
           .fetch = [this, &saved] { return read(saved, model.checkpoint); },
           .declared = TensorSpec{saved.spec.name, saved.spec.dtype,
                                  saved.declaredShape}});
    for (const auto &[node, key] : model.state.keyOfNode)
      if (node != key)
        schema.variables.addAlias(node, key);
  }

  std::vector<std::string> signatureNames() const override {
    return model.signatureNames();
  }
  SignatureSpec signature(StringRef name) const override {
    return model.signature(name);
  }

  OwningOpRef<ModuleOp> import(StringRef name,
                               MLIRContext &context) const override {
    ForkBarrier barrier;
    OwningOpRef<ModuleOp> module = importSignature(model, &context, name);
    if (std::optional<SavedTrace> trace = model.findTrace(name))
      return prepare(std::move(module),
                     TraceCallSites(model, sites, trace->graph));
    return prepare(std::move(module), sites);
  }

  void initializeAtLoad(Run run, CancellationToken &cancellation) override {
    initialization.runAtLoad(byNames(run), cancellation);
  }

  void initializeFor(StringRef signature, Run run,
                     CancellationToken &cancellation) override {
    if (!initialization.isDone())
      initialization.runFor(stateUsedBy(model, signature), byNames(run),
                            cancellation);
  }

  void initializeState(Run run, CancellationToken &cancellation) override {
    std::vector<std::string> names;
    for (const auto &[name, spec] : schema.tables.specs())
      if (!spec.isStatic)
        names.push_back(name);
    initialization.runForState(names, byNames(run), cancellation);
  }

  const SavedModel *savedModel() const override {
    return isSavedModelFile(model.graphFile) ? &model : nullptr;
  }

private:
  std::function<void(ArrayRef<std::string>)> byNames(Run run) const {
    return [this, run](ArrayRef<std::string> names) {
      run([&](MLIRContext &context) {
        ForkBarrier barrier;
        return prepare(importInitializers(model, &context, names), sites);
      });
    };
  }

  /// Verifies the module, and declares its variables and tables.
  OwningOpRef<ModuleOp> prepare(OwningOpRef<ModuleOp> module,
                                const CallSites &callSites) const {
    DiagnosticCapture capture(module->getContext());
    if (failed(verify(*module))) {
      // The likely cause is a custom op, whose result types we had to guess.
      std::string missing = reportMissingRules(*module);
      require(missing.empty(), ErrorKind::Unsupported, missing);
      capture.check(failure(), ErrorKind::DamagedFile);
    }
    addUnsavedVariables(*module, schema.variables);
    declareTables(*module, schema.tables);
    addRandomStreams(*module, schema.variables, callSites);
    return module;
  }

  SavedModel model;
  Schema &schema;
  Initialization initialization;
  SavedCallSites sites{model};
};

class MlirSource : public Source {
public:
  MlirSource(const std::filesystem::path &path, Schema &schema,
             std::unique_ptr<MLIRContext> parsedIn)
      : ownContext(std::move(parsedIn)), module(readMlir(path, *ownContext)) {
    addUnsavedVariables(*module, schema.variables);
    nameTables(*module);
    declareTables(*module, schema.tables);
    addRandomStreams(*module, schema.variables, MlirCallSites(*module));
    bytecode = toBytecode(*module);
  }

  std::vector<std::string> signatureNames() const override {
    std::vector<std::string> names;
    for (auto function : module.get().getOps<func::FuncOp>())
      if (function.isPublic())
        names.push_back(function.getName().str());
    return names;
  }

  SignatureSpec signature(StringRef name) const override {
    // A lookup by symbol would make an attribute, which only one thread may do.
    func::FuncOp function = *llvm::find_if(
        module.get().getOps<func::FuncOp>(),
        [&](func::FuncOp each) { return each.getName() == name; });
    require(function.getBody().hasOneBlock(), ErrorKind::Unsupported,
            "the function '", name, "' needs a body of one block");
    SignatureSpec spec;
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      spec.inputs.push_back(specOf(text("arg", index), type));
    for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
      spec.outputs.push_back(specOf(text("result", index), type));
    return spec;
  }

  OwningOpRef<ModuleOp> import(StringRef name,
                               MLIRContext &context) const override {
    ForkBarrier barrier;
    OwningOpRef<ModuleOp> copy = fromBytecode(bytecode, context);
    for (auto function : copy->getOps<func::FuncOp>())
      if (function.getName() != name)
        function.setPrivate();
    return copy;
  }

private:
  std::unique_ptr<MLIRContext> ownContext;
  OwningOpRef<ModuleOp> module;
  /// The module, in the form in which it moves to a signature's context.
  std::string bytecode;
};

} // namespace

std::vector<std::string> Source::functionNames() const {
  return savedModel() ? savedModel()->functions.paths()
                      : std::vector<std::string>();
}

std::optional<SavedFunction> Source::findFunction(StringRef path) const {
  return savedModel() ? savedModel()->functions.find(path) : std::nullopt;
}

std::unique_ptr<Source>
Source::open(const std::filesystem::path &path, const LoadOptions &options,
             Schema &schema,
             function_ref<std::unique_ptr<MLIRContext>()> makeContext) {
  ForkBarrier barrier;
  std::filesystem::path file = findModelFile(path);
  if (hasExtension(file, ".mlir"))
    return std::make_unique<MlirSource>(file, schema, makeContext());
  return std::make_unique<SavedModelSource>(file, options, schema);
}

} // namespace statelift
