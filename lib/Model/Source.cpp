#include "Model/Source.h"

#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/Ops.h"
#include "Lowering/Lowering.h"
#include "Model/Initialization.h"
#include "Model/RandomStreams.h"
#include "SavedModel/ImportSignature.h"
#include "Support/Diagnostics.h"
#include "Support/Files.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

namespace statelift {
namespace {

TensorSpec specOf(std::string name, Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  std::optional<DType> dtype = isa<tf::StringType>(getElementTypeOrSelf(type))
                                   ? DType::String
                                   : toDType(type);
  if (!tensor || !dtype)
    fail("'", name, "' has the type ", type,
         ", which is no tensor of numbers or strings");
  TensorSpec spec{std::move(name), *dtype, std::nullopt};
  if (tensor.hasRank())
    llvm::replace(spec.shape.emplace(tensor.getShape()), ShapedType::kDynamic,
                  kOpenSize);
  return spec;
}

/// Folds all that tells one variable or table from another into the op's
/// shared_name, and gives that. Devices make no difference here.
std::string makeNameUnique(Operation *op) {
  auto attribute = [&](StringRef key) {
    auto value = op->getAttrOfType<StringAttr>(key);
    return value ? value.getValue() : "";
  };
  StringRef container = attribute("container");
  StringRef name = attribute("shared_name");
  std::string key = name.empty()
                        ? describe(op->getLoc())
                        : text(container, container.empty() ? "" : "/", name);
  op->setAttr("container", StringAttr::get(op->getContext(), ""));
  op->setAttr("shared_name", StringAttr::get(op->getContext(), key));
  op->removeAttr("device");
  return key;
}

/// Gives each variable that no checkpoint holds a key, and has it start
/// uninitialized.
void addUnsavedVariables(ModuleOp module, Variables &variables) {
  module.walk([&](tf::VarHandleOp handle) {
    if (handle.isAnonymous() || handle->hasAttr(kInitialized))
      return;
    StringRef name = handle.getSharedName().value_or("");
    std::string key = makeNameUnique(handle);
    Type held = tf::heldType(handle.getType());
    variables.add(key, held ? specOf(name.str(), held)
                            : TensorSpec{name.str(), DType::Float32});
  });
}

class SavedModelSource : public Source {
public:
  SavedModelSource(const std::filesystem::path &path,
                   const LoadOptions &options, MLIRContext &context,
                   Store &store)
      : model(path, options), context(context), store(store),
        initialization(findInitializers(model)) {
    store.folder = model.folder;
    for (const SavedTable &saved : model.tables())
      store.tables.addSaved(saved.name, [this, &saved] {
        auto [keys, values] = model.read(saved);
        return TableContents{keys, values};
      });
    for (const SavedVariable &saved : model.variables())
      store.variables.add(saved.key, saved.spec,
                          [this, &saved] { return model.read(saved); });
  }

  std::vector<std::string> signatureNames() const override {
    return model.signatureNames();
  }
  SignatureSpec signature(StringRef name) const override {
    return model.signature(name);
  }

  OwningOpRef<ModuleOp> import(StringRef name, Store &) const override {
    return prepare(importSignature(model, &context, name));
  }

  void initialize(std::optional<StringRef> signature,
                  function_ref<void(Importer)> run) override {
    auto runNamed = [&](ArrayRef<std::string> names) {
      run([this, names = names.vec()] {
        return prepare(importInitializers(model, &context, names));
      });
    };
    if (!signature)
      initialization.runAtLoad(runNamed);
    else if (!initialization.isDone())
      initialization.runFor(stateUsedBy(model, *signature), runNamed);
  }

private:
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
    addRandomStreams(*module, store.variables, [&](Operation *op) {
      auto node = cast<NameLoc>(op->getLoc());
      auto function = dyn_cast<NameLoc>(node.getChildLoc());
      return function && model.countNodes(node.getName()) > 1
                 ? text(function.getName().getValue(), "/",
                        node.getName().getValue())
                 : node.getName().str();
    });
    return module;
  }

  SavedModel model;
  MLIRContext &context;
  Store &store;
  Initialization initialization;
};

class MlirSource : public Source {
public:
  MlirSource(const std::filesystem::path &path, MLIRContext &context,
             Store &store) {
    DiagnosticCapture capture(&context);
    module = parseSourceString<ModuleOp>(readFile(path)->getBuffer().str(),
                                         &context, path.native());
    capture.check(success(module.get() != nullptr));
    addUnsavedVariables(*module, store.variables);
    module->walk([](Operation *op) {
      StringRef name = tf::opName(op);
      if (name.contains("HashTable") && !name.starts_with("Anonymous"))
        makeNameUnique(op);
    });
    int count = 0;
    addRandomStreams(*module, store.variables, [&](Operation *op) {
      return text(tf::opName(op), "_", count++);
    });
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

  OwningOpRef<ModuleOp> import(StringRef name, Store &) const override {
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
  if (path.extension() == ".mlir")
    return std::make_unique<MlirSource>(path, context, store);
  return std::make_unique<SavedModelSource>(path, options, context, store);
}

} // namespace statelift
