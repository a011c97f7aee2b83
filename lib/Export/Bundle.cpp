#include "Export/Bundle.h"

#include "Export/Signature.h"
#include "Formats/Files.h"
#include "Formats/Json.h"
#include "Inspect/Describe.h"
#include "Text/Choices.h"
#include "Text/Utf8.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace fs = std::filesystem;
namespace json = llvm::json;

namespace statelift {
namespace {

constexpr int kFormat = 1;
/// The oldest version that has every op and attribute that we print.
constexpr const char *kStableHLOVersion = "1.4.0";
constexpr const char *kManifest = "manifest.json";
constexpr const char *kState = "state.safetensors";
constexpr const char *kExtension = ".mlir";

/// Returns a name that the bundle's reader will look things up by. It cannot be
/// escaped, so it must be UTF-8 as it is.
std::string exactName(const std::string &name) {
  require(json::isUTF8(name), ErrorKind::Unsupported, "the name '",
          escapeNonUtf8(name),
          "' is not UTF-8, so a bundle cannot hold it; save the model again");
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

/// Gives each signature a plain, visible file of its own, whatever its name.
class FileNames {
public:
  std::string add(StringRef signature) {
    std::string stem = stemOf(signature);
    std::string name = stem + kExtension;
    // The bundle may be copied to a disk that takes no account of case.
    for (int copy = 2; !taken.insert(StringRef(name).lower()).second; ++copy)
      name = text(stem, "~", copy, kExtension);
    return name;
  }

private:
  static std::string stemOf(StringRef signature) {
    // File systems allow 255 bytes.
    constexpr size_t kMaxStem = 230;
    std::string stem;
    for (char c : signature) {
      if (stem.size() >= kMaxStem && startsCharacter(c))
        break;
      bool isSpecial = StringRef("/\\%").contains(c) || isControl(c) ||
                       (c == '.' && stem.empty());
      stem +=
          isSpecial ? "%" + llvm::toHex(StringRef(&c, 1)) : std::string(1, c);
    }
    return stem.empty() ? "_" : stem;
  }

  llvm::StringSet<> taken;
};

/// Returns the files of the bundle in `folder`. There are none if its manifest
/// is missing, or is some other tool's.
llvm::StringSet<> filesOfBundle(const fs::path &folder) {
  std::error_code ignored;
  if (!fs::is_regular_file(folder / kManifest, ignored))
    return {};
  auto manifest = parseJson(readFile(folder / kManifest)->getBuffer());
  const json::Object *top = manifest ? manifest->getAsObject() : nullptr;
  if (!top || top->getInteger("format") != kFormat ||
      !top->getObject("variables") || !top->getObject("signatures") ||
      top->getObject("signatures")->empty())
    return {};
  llvm::StringSet<> files{kManifest, kState};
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

void requireReplaceable(const fs::path &folder) {
  std::error_code error;
  if (!fs::exists(folder, error))
    return;
  require(fs::is_directory(folder, error), folder,
          " is not a folder; name a new one for the bundle");
  llvm::StringSet<> ours = filesOfBundle(folder);
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, error))
    require(ours.contains(entry.path().filename().native()) &&
                entry.is_regular_file(error),
            folder, " holds ", entry.path().filename(),
            ", which is no part of a bundle; name a new or empty folder");
  require(!error, "cannot read ", folder, ": ", error.message());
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

json::Object writeVariables(const fs::path &file, State &snapshot) {
  NamedTensors state;
  json::Object described;
  for (const Variable *variable : snapshot.schema.variables.list()) {
    if (!snapshot.isInitialized(*variable) ||
        variable->spec.dtype == DType::String)
      continue;
    const Tensor &value = snapshot.read(*variable).tensor;
    json::Object entry = toJson(value.dtype(), value.shape());
    entry["name"] = escapeNonUtf8(variable->spec.name);
    for (const std::string &key : variable->keys) {
      state[key] = value;
      described[exactName(key)] = json::Object(entry);
    }
  }
  writeSafetensors(file, state);
  return described;
}

} // namespace

std::vector<std::string> writeBundle(Module &module, State &state,
                                     const fs::path &folder,
                                     const BundleOptions &options,
                                     CancellationToken &cancellation) {
  SetVector<ModuleSignature *> chosen;
  for (const std::string &name : options.signatures.empty()
                                     ? module.source->signatureNames()
                                     : options.signatures)
    chosen.insert(&module.signature(name));
  if (chosen.empty())
    module.requireSignatures();
  requireKnownInputs(chosen.getArrayRef(), options);
  requireReplaceable(folder);

  for (ModuleSignature *signature : chosen)
    prepareForExport(*signature, module.schema.variables, cancellation);
  std::unique_ptr<State> snapshot = state.snapshot(cancellation);

  FileNames names;
  std::map<std::string, std::string> files;
  json::Object signatures;
  std::vector<std::string> notes;
  for (ModuleSignature *signature : chosen) {
    PureFunction pure = exportSignature(*signature, *snapshot, options.shapes,
                                        options.constants);
    std::string file = names.add(exactName(signature->name));
    signatures[signature->name] = json::Object{
        {"file", file},
        {"arguments", describePorts(pure.variables, "input", pure.inputs)},
        {"results", describePorts(pure.updates, "output", pure.outputs)},
        {"errors", json::Array(llvm::map_range(pure.errors, escapeNonUtf8))}};
    files[file] = std::move(pure.text);
    if (!pure.errors.empty())
      notes.push_back(text("'", signature->name,
                           "' has checks; a call of it has failed unless its "
                           "last result, _error, is 0"));
  }

  replaceFolder(folder, [&](const fs::path &draft) {
    json::Value manifest =
        json::Object{{"format", kFormat},
                     {"stablehlo", kStableHLOVersion},
                     {"variables", writeVariables(draft / kState, *snapshot)},
                     {"signatures", std::move(signatures)}};
    files[kManifest] = llvm::formatv("{0:2}\n", manifest);
    for (const auto &[name, contents] : files)
      writeFile(draft / name, [&](llvm::raw_ostream &os) { os << contents; });
  });
  return notes;
}

} // namespace statelift
