#include "SavedModel/OtherFormats.h"

#include "Formats/Files.h"
#include "Formats/InputFile.h"
#include "Text/Llvm.h"
#include "llvm/ADT/StringExtras.h"

#include <iomanip>
#include <sstream>

namespace fs = std::filesystem;
using llvm::StringRef;

namespace statelift {
namespace {

constexpr llvm::StringLiteral kExport = "model.export(\"saved_model\")";
constexpr llvm::StringLiteral kExportTheSource =
    "export the model that it was made from, in Python with "
    "tf.saved_model.save(module, \"saved_model\") or:\n  "
    "model.export(\"saved_model\")";

/// Returns the path as a Python string literal.
std::string literal(const fs::path &path) {
  return (std::ostringstream() << std::quoted(path.native())).str();
}

/// `kind` is Unsupported for a whole model in another format, and BadInput for
/// anything else.
[[noreturn]] void refuse(ErrorKind kind, const fs::path &path, StringRef what,
                         StringRef remedy) {
  fail(kind, path, " is ", what, ", not a SavedModel; ", remedy);
}

[[noreturn]] void refuseKeras(const fs::path &path, StringRef what) {
  refuse(ErrorKind::Unsupported, path, what,
         text("export one in Python, and give its folder:\n  import keras; "
              "model = keras.saving.load_model(",
              literal(path), ", compile=False); ", kExport));
}

/// Returns the checkpoint's prefix if `name` is that of a checkpoint's file,
/// and "" otherwise.
StringRef checkpointPrefixOf(StringRef name) {
  auto [stem, extension] = name.rsplit('.');
  if (extension == "index" || extension == "meta" ||
      (extension.starts_with("data-") && extension.contains("-of-")))
    return stem;
  return extension == "ckpt" || name == "checkpoint" ? name : "";
}

} // namespace

void refuseCheckpoint(const fs::path &path, const fs::path &prefix) {
  std::error_code ignored;
  if (fs::path meta = prefix.native() + ".meta"; fs::exists(meta, ignored))
    refuse(
        ErrorKind::Unsupported, path, "a TensorFlow 1 checkpoint",
        text(
            "export one in Python, and name its tensors to feed and to fetch:\n"
            "  import tensorflow.compat.v1 as tf; "
            "tf.disable_eager_execution(); s = tf.Session(); "
            "tf.train.import_meta_graph(",
            literal(meta), ").restore(s, ", literal(prefix),
            "); b = tf.saved_model.Builder(\"saved_model\"); "
            "b.add_meta_graph_and_variables(s, [\"serve\"]); b.save()"));
  refuse(ErrorKind::BadInput, path,
         "a checkpoint, which has weights but no program",
         text("build the model in Python, restore the checkpoint into it, and "
              "export it with Keras's ",
              kExport,
              " or:\n  tf.saved_model.save(model, \"saved_model\", "
              "signatures=...)"));
}

void refuseLfsPointer(const fs::path &file) {
  constexpr uintmax_t kMaxPointerBytes = 1024;
  std::error_code ignored;
  if (fs::is_regular_file(fs::symlink_status(file, ignored)) &&
      fs::file_size(file, ignored) <= kMaxPointerBytes)
    require(!readFile(file)->getBuffer().starts_with("version https://git-lfs"),
            ErrorKind::DamagedFile, file,
            " is a Git LFS pointer, not the file itself; fetch that in the "
            "repository with:\n  git lfs pull");
}

void refuseOtherFile(const fs::path &file) {
  std::string lowered = StringRef(file.filename().native()).lower();
  StringRef name = lowered;
  auto isNamed = [&](auto... endings) {
    return (name.ends_with(endings) || ...);
  };
  std::string head = decodeFile(
      InputFile(file), [](const InputFile &all) { return all.read(0, 1024); });
  StringRef start = head;
  bool isZip = start.starts_with("PK\3\4");

  if (isNamed(".keras") || (isZip && start.contains("keras_version")))
    refuseKeras(file, "a .keras file");
  if (isNamed(".weights.h5"))
    refuse(
        ErrorKind::BadInput, file, "the weights of a Keras model (.weights.h5)",
        text("build the model in Python, and export it:\n  model.load_weights(",
             literal(file), "); ", kExport));
  if (isNamed(".h5", ".hdf5") || start.starts_with("\x89HDF"))
    refuseKeras(file, "a Keras file in HDF5 (.h5)");
  if (isNamed(".tflite", ".lite") || start.substr(4).starts_with("TFL3"))
    refuse(ErrorKind::Unsupported, file, "a TensorFlow Lite model (.tflite)",
           kExportTheSource);
  if (isNamed(".onnx"))
    refuse(ErrorKind::Unsupported, file, "an ONNX model", kExportTheSource);
  if (isNamed(".pt", ".pth"))
    refuse(ErrorKind::Unsupported, file, "a PyTorch file",
           "only TensorFlow's models can be run");
  if (isNamed(".npy", ".npz", ".safetensors"))
    refuse(ErrorKind::BadInput, file, "a file of arrays",
           "give the model's folder, and this as its inputs or its state");
  if (isNamed(".zip", ".tar", ".tgz", ".gz", ".xz", ".bz2", ".zst") || isZip ||
      start.starts_with("\x1f\x8b"))
    refuse(ErrorKind::BadInput, file, "an archive",
           "unpack it, and give the folder that holds saved_model.pb");
  if (std::string prefix = checkpointPrefixOf(file.filename().native()).str();
      !prefix.empty())
    refuseCheckpoint(file, file.parent_path() / prefix);
  require(!isNamed("fingerprint.pb", "keras_metadata.pb"), file,
          " is only a part of a SavedModel; give its folder");
}

void refuseOtherFolder(const fs::path &folder,
                       const std::vector<std::string> &names) {
  auto has = [&](StringRef name) { return llvm::is_contained(names, name); };
  if (has("config.json") && has("model.weights.h5"))
    refuseKeras(folder, "an unzipped .keras file");
  if (has("manifest.json") && has("state.safetensors"))
    refuse(ErrorKind::BadInput, folder, "a bundle of StableHLO for XLA or IREE",
           "give the model that it was compiled from");

  std::optional<std::string> latest;
  for (StringRef name : names)
    if (name.consume_back(".index") &&
        (!latest || name.compare_numeric(*latest) > 0))
      latest = name;
  if (latest || has("checkpoint"))
    refuseCheckpoint(folder, folder / latest.value_or("checkpoint"));

  for (const fs::path name : names) {
    fs::path extension = name.extension();
    if (llvm::is_contained({".keras", ".h5", ".hdf5", ".tflite", ".onnx"},
                           extension))
      refuseOtherFile(folder / name);
    require(!llvm::is_contained({".pb", ".pbtxt", ".mlir"}, extension) ||
                has("variables") || name == "fingerprint.pb",
            folder,
            " is not a SavedModel, which has a saved_model.pb; did you mean "
            "the file ",
            folder / name, "?");
  }
}

} // namespace statelift
