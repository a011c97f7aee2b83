// What the folders of a bundle and of a library have in common. Every function
// throws Error.
#pragma once

#include "Driver/Module.h"
#include "statelift/Exports.h"
#include "llvm/Support/JSON.h"

namespace statelift {

inline constexpr int kFormat = 1;
inline constexpr const char *kManifest = "manifest.json";
/// A bundle's variables, and the ending of its signatures' files.
inline constexpr const char *kState = "state.safetensors";
inline constexpr const char *kExtension = ".mlir";

struct LibraryFiles {
  explicit LibraryFiles(const std::string &name)
      : archive("lib" + name + ".a"), header(name + ".h"),
        cmake(name + "Config.cmake") {}

  std::string archive, header, cmake;
};

/// Returns the signatures that `options` name, each once.
std::vector<ModuleSignature *> chooseSignatures(Module &module,
                                                const BundleOptions &options);
/// Refuses a folder that holds anything but an earlier export. `what` is the
/// noun for the new one.
void requireReplaceable(const std::filesystem::path &folder, StringRef what);

/// Returns a name that the manifest's reader will look things up by. It cannot
/// be escaped, so it must be UTF-8 as it is.
std::string exactName(const std::string &name);
/// Returns the variables that have a value, and hold numbers.
std::vector<const Variable *> exportedVariables(State &snapshot);
llvm::json::Object describeVariables(ArrayRef<const Variable *> variables,
                                     State &snapshot);
/// Describes arguments or results. `role` is "input" or "output".
llvm::json::Array describePorts(ArrayRef<TensorSpec> variables, StringRef role,
                                ArrayRef<TensorSpec> others);

} // namespace statelift
