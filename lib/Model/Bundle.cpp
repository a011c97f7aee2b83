// Writing the bundle that docs/bundle.md describes.

#include "Model/Split.h"
#include "Model/State.h"
#include "Support/Diagnostics.h"
#include "Support/Files.h"
#include "Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <deque>
#include <set>

namespace fs = std::filesystem;
namespace json = llvm::json;

namespace statelift {
namespace {

constexpr int kFormat = 1;
constexpr const char *kManifest = "manifest.json";
constexpr const char *kState = "state.safetensors";

json::Object describeAs(StringRef role, const std::string &name, Value value) {
  json::Object entry = toJson(dtypeOf(value), shapeOf(value).vec());
  entry[role] = name;
  return entry;
}

void requireNoHostOps(LoadedSignature &signature, Variables &variables) {
  if (signature.routine().whole())
    return;
  std::string ops = listHostOps(
      splitOf(signature.routine(), signature.inputs(), variables), 2);
  fail("a bundle holds only compiled code, but '", signature.name(), "' needs ",
       ops.empty() ? "strings\n" : "these host ops:\n", ops,
       "call it with `statelift run` or from Python, or do those steps outside "
       "the model");
}

/// One signature as StableHLO: variables first, among arguments and results.
class Export {
public:
  Export(LoadedSignature &signature, const BundleOptions &options)
      : signature(signature), program(*signature.routine().whole()),
        options(options) {
    lower();
    dropChecks();
    orderResults();
    orderArguments();
  }

  void write(const fs::path &file) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(main->getLoc());
    module->push_back(main.release());
    // MLIR's versions differ in how they pack bools in hexadecimal.
    OpPrintingFlags flags;
    module->walk([&](hlo::ConstantOp constant) {
      if (toDType(constant.getType()) == DType::Bool &&
          !constant.getValue().isSplat())
        flags.printLargeElementsAttrWithHex(-1);
    });
    writeFile(file, [&](llvm::raw_ostream &os) { module->print(os, flags); });
  }

  json::Array arguments;
  json::Array results;
  /// The nodes whose checks a bundle cannot hold.
  llvm::SetVector<Location> droppedChecks;

private:
  /// What the model and the options say of an input, if they fix its shape.
  std::optional<ArgumentSpec> specOfInput(size_t index) const {
    const TensorSpec &input = signature.inputs()[index];
    if (auto constant = options.constants.find(input.name);
        constant != options.constants.end()) {
      Tensor value = signature.accept(index, constant->second);
      return ArgumentSpec{input.dtype, value.shape(), value};
    }
    if (auto given = options.shapes.find(input.name);
        given != options.shapes.end()) {
      require(input.admits(given->second), "the input '", input.name, "' of '",
              signature.name(), "' is ", toString(input), ", which the shape ",
              given->second, " does not fit");
      return ArgumentSpec{input.dtype, given->second};
    }
    if (input.shape && !llvm::is_contained(*input.shape, kOpenSize))
      return ArgumentSpec{input.dtype, *input.shape};
    return std::nullopt;
  }

  void lower() {
    std::vector<ArgumentSpec> specs;
    for (const Program::Argument &argument : program.arguments) {
      if (argument.variable) {
        const Tensor &value = argument.variable->read();
        specs.push_back({value.dtype(), value.shape()});
      } else if (std::optional<ArgumentSpec> spec =
                     specOfInput(argument.input)) {
        specs.push_back(*spec);
      } else {
        const TensorSpec &input = signature.inputs()[argument.input];
        fail("the input '", input.name, "' of '", signature.name(), "' is ",
             toString(input), "; give its sizes, as in --shape ", input.name,
             "=8,28,28");
      }
    }
    try {
      main = lowerToStableHLO(program.function, specs);
    } catch (const lowering::NeedsArguments &needs) {
      const Program::Argument &first =
          program.arguments[needs.arguments.front()];
      if (first.variable)
        fail(needs.what(), ", but depends on the variable '",
             first.variable->key, "'; make that a constant of the model");
      fail(needs.what(), "; give the input's value, as in --constant ",
           signature.inputs()[first.input].name, "=VALUE");
    }
  }

  void dropChecks() {
    main->walk([&](CheckOp check) {
      droppedChecks.insert(check.getLoc());
      check.erase();
    });
    prune(*main);
  }

  void orderResults() {
    Operation &terminator = main->front().back();
    SmallVector<Value> values;
    SmallVector<Value> others(terminator.getOperands());
    for (auto [index, argument] : llvm::enumerate(program.arguments)) {
      std::optional<unsigned> update = aliasedResult(program.function, index);
      if (!update)
        continue;
      values.push_back(terminator.getOperand(*update));
      others[*update] = nullptr;
      require(aliasedResult(*main, index).has_value(), "the signature '",
              signature.name(), "' changes the shape of the variable '",
              argument.variable->key, "', which a bundle cannot hold");
      results.push_back(json::Object{{"variable", argument.variable->key}});
    }
    llvm::erase(others, nullptr);
    for (auto [output, result] :
         llvm::zip(signature.outputs(), program.outputs)) {
      values.push_back(others[result]);
      results.push_back(describeAs("output", output.name, values.back()));
    }
    terminator.setOperands(values);
  }

  void orderArguments() {
    Block &body = main->front();
    Builder builder(main->getContext());
    SmallVector<DictionaryAttr> attributes;
    auto add = [&](Type type, Value old) {
      attributes.emplace_back();
      Value added = body.addArgument(type, main->getLoc());
      if (old)
        old.replaceAllUsesWith(added);
      return added;
    };

    SmallVector<Value> olds(body.getArguments());
    SmallVector<Value> oldInputs(signature.inputs().size());
    int32_t updates = 0;
    for (auto [index, argument, old] :
         llvm::enumerate(program.arguments, olds)) {
      if (!argument.variable) {
        oldInputs[argument.input] = old;
        continue;
      }
      add(old.getType(), old);
      arguments.push_back(json::Object{{"variable", argument.variable->key}});
      if (aliasedResult(program.function, index))
        attributes.back() = builder.getDictionaryAttr(
            {{kAliasingOutput, builder.getI32IntegerAttr(updates++)}});
    }
    // An input that nothing reads is an argument all the same, if it can be.
    for (auto [index, input, old] :
         llvm::enumerate(signature.inputs(), oldInputs))
      if (auto spec = specOfInput(index);
          spec && !spec->value && spec->dtype != DType::String)
        arguments.push_back(describeAs(
            "input", input.name,
            add(tensorType(builder.getContext(), spec->dtype, spec->shape),
                old)));

    body.eraseArguments(0, olds.size());
    main->setFunctionType(builder.getFunctionType(
        body.getArgumentTypes(), body.back().getOperandTypes()));
    main->setAllArgAttrs(attributes);
  }

  LoadedSignature &signature;
  const Program &program;
  const BundleOptions &options;
  OwningOpRef<func::FuncOp> main;
};

/// A signature's name as that of a file in the bundle, whatever it holds.
std::string fileNameOf(StringRef signature) {
  std::string name;
  for (char c : signature)
    name += c == '/' || c == '\\' || c == '%' || (0 <= c && c < ' ') ||
                    (c == '.' && name.empty())
                ? "%" + llvm::toHex(StringRef(&c, 1))
                : std::string(1, c);
  return name + ".mlir";
}

void requireReplaceable(const fs::path &folder) {
  std::error_code error;
  if (!fs::exists(folder, error))
    return;
  require(fs::is_directory(folder, error), folder,
          " is not a folder; name a new one for the bundle");
  llvm::StringSet<> ours;
  if (fs::exists(folder / kManifest, error)) {
    auto manifest = llvm::expectedToOptional(
        json::parse(readFile(folder / kManifest)->getBuffer()));
    const json::Object *top = manifest ? manifest->getAsObject() : nullptr;
    if (const json::Object *signatures =
            top ? top->getObject("signatures") : nullptr) {
      ours = {kManifest, kState};
      for (const auto &entry : *signatures)
        ours.insert(fileNameOf(entry.first));
    }
  }
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, error))
    require(ours.contains(entry.path().filename().native()), folder, " holds ",
            entry.path().filename(),
            ", which is no part of a bundle; name a new or empty folder");
  require(!error, "cannot read ", folder, ": ", error.message());
}

void requireKnownInputs(ArrayRef<LoadedSignature *> signatures,
                        const BundleOptions &options) {
  std::set<std::string> known;
  for (LoadedSignature *signature : signatures)
    for (const TensorSpec &input : signature->inputs())
      known.insert(input.name);
  for (const std::string &name : llvm::concat<const std::string>(
           llvm::make_first_range(options.shapes),
           llvm::make_first_range(options.constants)))
    require(known.contains(name), "there is no input '", name,
            "'; the inputs are ", quotedList(known));
}

json::Object writeState(const fs::path &file, Variables &variables) {
  NamedTensors state;
  json::Object described;
  for (auto &[key, variable] : variables.byKey) {
    if (!variable.isInitialized() || variable.spec.dtype == DType::String)
      continue;
    const Tensor &value = state[key] = variable.read();
    json::Object entry = toJson(value.dtype(), value.shape());
    entry["name"] = variable.spec.name;
    described[key] = std::move(entry);
  }
  writeSafetensors(file, state);
  return described;
}

} // namespace

std::vector<std::string>
Model::writeBundle(const fs::path &folder, const BundleOptions &options) const {
  std::scoped_lock lock(state->mutex);
  SetVector<LoadedSignature *> chosen;
  for (const std::string &name :
       options.signatures.empty() ? signatureNames() : options.signatures)
    chosen.insert(&state->signature(name));
  require(!chosen.empty(),
          "the model has no signatures; pass some to tf.saved_model.save");
  requireKnownInputs(chosen.getArrayRef(), options);
  requireReplaceable(folder);
  std::deque<Export> exports;
  for (LoadedSignature *signature : chosen) {
    requireNoHostOps(*signature, state->variables);
    state->initialize(signature->name());
    exports.emplace_back(*signature, options);
  }

  std::vector<std::string> warnings;
  replaceFolder(folder, [&](const fs::path &draft) {
    json::Object signatures;
    for (auto [signature, exported] : llvm::zip(chosen, exports)) {
      std::string file = fileNameOf(signature->name());
      exported.write(draft / file);
      signatures[signature->name()] =
          json::Object{{"file", file},
                       {"arguments", std::move(exported.arguments)},
                       {"results", std::move(exported.results)}};
      if (!exported.droppedChecks.empty())
        warnings.push_back(
            text("a bundle cannot raise errors, so '", signature->name(),
                 "' leaves out the checks of:\n  ",
                 llvm::join(llvm::map_range(exported.droppedChecks,
                                            statelift::describe),
                            "\n  ")));
    }
    json::Value manifest = json::Object{
        {"format", kFormat},
        {"variables", writeState(draft / kState, state->variables)},
        {"signatures", std::move(signatures)}};
    writeFile(draft / kManifest, [&](llvm::raw_ostream &os) {
      os << llvm::formatv("{0:2}\n", manifest);
    });
  });
  return warnings;
}

} // namespace statelift
