#include "Export/Bundle.h"

#include "Export/Manifest.h"
#include "Export/Signature.h"
#include "Formats/Files.h"
#include "Text/Utf8.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace fs = std::filesystem;
namespace json = llvm::json;

namespace statelift {
namespace {

/// The oldest version that has every op and attribute that we print.
constexpr const char *kStableHLOVersion = "1.4.0";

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

} // namespace

std::vector<std::string> writeBundle(Module &module, State &state,
                                     const fs::path &folder,
                                     const BundleOptions &options,
                                     CancellationToken &cancellation) {
  std::vector<ModuleSignature *> chosen = chooseSignatures(module, options);
  requireReplaceable(folder, "bundle");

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
    std::vector<const Variable *> variables = exportedVariables(*snapshot);
    NamedTensors values;
    for (const Variable *variable : variables)
      for (const std::string &key : variable->keys)
        values[key] = snapshot->read(*variable).tensor;
    json::Value manifest =
        json::Object{{"format", kFormat},
                     {"stablehlo", kStableHLOVersion},
                     {"variables", describeVariables(variables, *snapshot)},
                     {"signatures", std::move(signatures)}};
    writeSafetensors(draft / kState, values);
    files[kManifest] = llvm::formatv("{0:2}\n", manifest);
    for (const auto &[name, contents] : files)
      writeFile(draft / name, [&](llvm::raw_ostream &os) { os << contents; });
  });
  return notes;
}

} // namespace statelift
