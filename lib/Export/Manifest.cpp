#include "Export/Manifest.h"

#include "Formats/Files.h"
#include "Formats/Json.h"
#include "Inspect/Describe.h"
#include "Text/Choices.h"
#include "Text/Utf8.h"

#include <set>

namespace fs = std::filesystem;
namespace json = llvm::json;

namespace statelift {
namespace {

/// Returns the files of the bundle or the library in `folder`. There are none
/// if its manifest is missing, or is some other tool's.
llvm::StringSet<> filesOfExport(const fs::path &folder) {
  std::error_code ignored;
  if (!fs::is_regular_file(folder / kManifest, ignored))
    return {};
  auto manifest = parseJson(readFile(folder / kManifest)->getBuffer());
  const json::Object *top = manifest ? manifest->getAsObject() : nullptr;
  if (!top || top->getInteger("format") != kFormat ||
      !top->getObject("variables") || !top->getObject("signatures") ||
      top->getObject("signatures")->empty())
    return {};
  llvm::StringSet<> files{kManifest};
  if (std::optional<StringRef> library = top->getString("library")) {
    LibraryFiles names(library->str());
    files.insert_range(std::array{names.archive, names.header, names.cmake});
    return files;
  }
  files.insert(kState);
  for (const auto &[name, value] : *top->getObject("signatures")) {
    const json::Object *entry = value.getAsObject();
    if (!entry || !entry->getArray("arguments") ||
        !entry->getArray("results") ||
        !entry->getString("file").value_or("").ends_with(kExtension))
      return {};
    files.insert(*entry->getString("file"));
  }
  return files;
}

void requireKnownInputs(ArrayRef<ModuleSignature *> signatures,
                        const BundleOptions &options) {
  std::set<std::string> known;
  for (ModuleSignature *signature : signatures)
    for (const TensorSpec &input : signature->spec.inputs)
      known.insert(input.name);
  for (const std::string &name : llvm::concat<const std::string>(
           llvm::make_first_range(options.shapes),
           llvm::make_first_range(options.constants)))
    if (!known.contains(name))
      fail("there is no input '", name, "'; ",
           offerChoices(name, {known.begin(), known.end()}, "inputs"));
}

} // namespace

std::string exactName(const std::string &name) {
  require(json::isUTF8(name), ErrorKind::Unsupported, "the name '",
          escapeNonUtf8(name),
          "' is not UTF-8, so a manifest cannot hold it; save the model again");
  return name;
}

json::Array describePorts(ArrayRef<TensorSpec> variables, StringRef role,
                          ArrayRef<TensorSpec> others) {
  json::Array ports;
  for (const TensorSpec &variable : variables)
    ports.push_back(json::Object{{"variable", exactName(variable.name)}});
  for (const TensorSpec &other : others) {
    json::Object entry = toJson(other.dtype, other.shape);
    entry[role] = exactName(other.name);
    ports.push_back(std::move(entry));
  }
  return ports;
}

std::vector<ModuleSignature *> chooseSignatures(Module &module,
                                                const BundleOptions &options) {
  SetVector<ModuleSignature *> chosen;
  for (const std::string &name : options.signatures.empty()
                                     ? module.source->signatureNames()
                                     : options.signatures)
    chosen.insert(&module.signature(name));
  if (chosen.empty())
    module.requireSignatures();
  requireKnownInputs(chosen.getArrayRef(), options);
  return {chosen.begin(), chosen.end()};
}

std::vector<const Variable *> exportedVariables(State &snapshot) {
  std::vector<const Variable *> variables = snapshot.schema.variables.list();
  std::erase_if(variables, [&](const Variable *variable) {
    return !snapshot.isInitialized(*variable) ||
           variable->spec.dtype == DType::String;
  });
  return variables;
}

json::Object describeVariables(ArrayRef<const Variable *> variables,
                               State &snapshot) {
  json::Object described;
  for (const Variable *variable : variables) {
    const Tensor &value = snapshot.read(*variable).tensor;
    json::Object entry = toJson(value.dtype(), value.shape());
    entry["name"] = escapeNonUtf8(variable->spec.name);
    for (const std::string &key : variable->keys)
      described[exactName(key)] = json::Object(entry);
  }
  return described;
}

void requireReplaceable(const fs::path &folder, StringRef what) {
  std::error_code error;
  if (!fs::exists(folder, error))
    return;
  require(fs::is_directory(folder, error), folder,
          " is not a folder; name a new one for the ", what);
  llvm::StringSet<> ours = filesOfExport(folder);
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, error))
    require(ours.contains(entry.path().filename().native()) &&
                entry.is_regular_file(error),
            folder, " holds ", entry.path().filename(),
            ", which is no part of a ", what, "; name a new or empty folder");
  require(!error, "cannot read ", folder, ": ", error.message());
}

} // namespace statelift
