// libFuzzer's targets, of which `--target=NAME` picks one. Each may throw
// Error, and nothing else.

#include "Base/Fail.h"
#include "Host/Kernels/Parsing/Examples.h"
#include "Host/Kernels/Parsing/Tensors.h"
#include "Host/Kernels/Vocabulary.h"
#include "IR/Attributes.h"
#include "Media/Images.h"
#include "Media/Wav.h"
#include "Mutator.h"
#include "Requests.h"
#include "SavedModel/Checkpoint/Checkpoint.h"
#include "SavedModel/Checkpoint/Format.h"
#include "SavedModel/Graph/Encoding.h"
#include "Vhlo/Module.h"
#include "statelift/Model.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

#include <fstream>

namespace fs = std::filesystem;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

namespace statelift::fuzz {
namespace {

/// The separator between the files of an input that has several. It must match
/// make_seeds.py.
constexpr StringLiteral kNextFile = "<next file>";

/// Writes a file in the working folder.
fs::path put(const fs::path &name, StringRef bytes) {
  fs::path file = "input" / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file) << std::string_view(bytes);
  return file;
}

/// Repairs an index's checksums, as the author of a crafted file could. It
/// assumes one block of entries, followed by the two blocks that the footer
/// names.
std::string withChecksums(std::string index) {
  constexpr size_t kFooterSize = 48;
  constexpr size_t kTrailerSize = 5;
  StringRef footer = StringRef(index).take_back(kFooterSize);
  std::array<uint64_t, 4> places;
  for (uint64_t &place : places)
    place = consumeVarint(footer).value_or(0);
  auto seal = [&](uint64_t offset, uint64_t size) {
    if (offset > index.size() || size > index.size() ||
        offset + size + kTrailerSize > index.size())
      return;
    Crc32c crc;
    crc.add(StringRef(index).substr(offset, size + 1));
    llvm::support::endian::write32le(&index[offset + size + 1], crc.masked());
  };
  seal(0, places[0] - kTrailerSize);
  seal(places[0], places[1]);
  seal(places[2], places[3]);
  return index;
}

/// `files` holds an index and a data file.
void putCheckpoint(StringRef files) {
  auto [index, data] = files.split(kNextFile);
  put("variables/variables.data-00000-of-00001", data);
  put("variables/variables.index", withChecksums(index.str()));
}

/// Runs a step and ignores its Error, so that the later steps still run.
void attempt(function_ref<void()> step) {
  try {
    step();
  } catch (const Error &error) {
    if (StringRef(error.what()).empty())
      llvm::report_fatal_error("an error has no message");
  }
}

/// Reads every element, so that the sanitizer sees any that is not there.
void use(const Tensor &tensor) { formatTensor(tensor.clone()); }

void use(const NamedTensors &tensors) {
  for (const auto &[name, tensor] : tensors)
    use(tensor);
}

/// Returns a tensor of ones, in a shape that the input admits.
Tensor exampleOf(const TensorSpec &input) {
  Shape shape = input.shape.value_or(Shape());
  llvm::replace(shape, kOpenSize, int64_t{2});
  require(numElements(shape) < 1 << 16, "it would only be slow");
  Tensor tensor(input.dtype, shape);
  for (int64_t i = 0; i < tensor.size() && input.dtype != DType::String; ++i)
    tensor.set(i, int64_t{1});
  return tensor;
}

/// Takes each signature through the importer, the passes and the lowering, and
/// runs it. An input of open rank is left to the signature's default.
void runModel(const fs::path &path) {
  using Clock = std::chrono::steady_clock;
  // A model may loop for ever.
  Clock::time_point end = Clock::now() + std::chrono::seconds(2);
  Model model(path,
              {.threads = 1, .shouldStop = [=] { return Clock::now() > end; }});
  std::vector<std::string> names = model.signatureNames();
  llvm::append_range(names, model.functionNames());
  for (const std::string &name : names) {
    attempt([&] {
      Signature &signature = model.signature(name);
      NamedTensors inputs;
      for (const TensorSpec &input : signature.inputs())
        if (input.shape)
          inputs[input.name] = exampleOf(input);
      use(signature.call(inputs));
    });
  }
  model.describe(/*asJson=*/true);
}

/// The input is a saved_model.pb, optionally followed by a checkpoint.
void savedModel(StringRef input) {
  auto [graph, checkpoint] = input.split(kNextFile);
  fs::remove_all("input/variables");
  if (!checkpoint.empty())
    putCheckpoint(checkpoint);
  runModel(put("saved_model.pb", graph).parent_path());
}

void mlirModel(StringRef input) { runModel(put("model.mlir", input)); }

/// Returns the type of a value that is not defined within an op of `block`.
const vhlo::Type &typeOf(vhlo::ValueId value, const vhlo::Block &block) {
  const vhlo::Definitions *found = &block.arguments;
  for (const vhlo::Op &op : block.ops)
    if (!op.results.types.empty() && op.results.first <= value)
      found = &op.results;
  require(value - found->first < found->types.size(), "it is from outside");
  return *found->types[value - found->first];
}

/// The input is a portable artifact, which becomes the module of an
/// XlaCallModule with the types of its `main`.
void stablehlo(StringRef input) {
  vhlo::Module module(input);
  const vhlo::Block &main = module.function("main");
  require(!main.ops.empty(), "it has no results");
  MLIRContext context(MLIRContext::Threading::DISABLED);
  auto spelled = [&](const vhlo::Type &type) {
    return text(RankedTensorType::get(type.shape.value_or(Shape()),
                                      toType(&context, type.tensorDType())));
  };
  std::vector<std::string> names, arguments, inputs, results, outputs;
  for (const vhlo::Type *type : main.arguments.types) {
    names.push_back(text("%x", names.size()));
    inputs.push_back(spelled(*type));
    arguments.push_back(names.back() + ": " + inputs.back());
  }
  for (vhlo::ValueId value : main.ops.back().operands) {
    results.push_back(text("%y", results.size()));
    outputs.push_back(spelled(typeOf(value, main)));
  }
  auto list = [](const auto &items) { return llvm::join(items, ", "); };
  std::string escaped;
  llvm::raw_string_ostream os(escaped);
  llvm::printEscapedString(input, os);
  mlirModel(text("func.func @f(", list(arguments), ") -> (", list(outputs),
                 ") {\n", list(results), " = \"tf.XlaCallModule\"(",
                 list(names), ") {version = 10, module = \"", escaped,
                 "\"} : (", list(inputs), ") -> (", list(outputs), ")\nreturn ",
                 list(results), " : ", list(outputs), "\n}"));
}

void checkpoint(StringRef input) {
  putCheckpoint(input);
  Checkpoint opened("input");
  for (const auto &entry : opened.entries())
    attempt([&] { use(opened.read(entry.first)); });
}

void vocabulary(StringRef input) {
  for (int64_t column : {-2, 0, 1})
    for (DType dtype :
         {DType::String, DType::Int32, DType::Int64, DType::Float32})
      attempt([&] {
        use(host::parseVocabulary(input,
                                  {column, -1, '\t', 0, column == 0 ? 2 : -1},
                                  dtype, DType::Int64)
                .keys);
      });
}

void example(StringRef input) {
  std::vector<std::string> records(2, input.str());
  host::Examples examples(records);
  for (auto [key, dtype] : {std::pair("s", DType::String),
                            {"f", DType::Float32},
                            {"i", DType::Int64}}) {
    attempt([&] { use(examples.feature(key, dtype).values); });
    attempt([&] { use(examples.featureList(key, dtype).values); });
  }
}

void image(StringRef input) {
  for (const media::ImageDecoding &options :
       {media::ImageDecoding{},
        {.channels = 1, .jpeg = {.ratio = 4, .acceptableFraction = 0}},
        {.channels = 4, .dtype = DType::UInt16},
        {.channels = 3,
         .keepsFrames = false,
         .jpeg = {.interpolatesChroma = false,
                  .recoversTruncated = true,
                  .window = {{17, 19, 5, 9}}}}})
    attempt([&] { use(media::decodeImage(input, options)); });
}

void tensorProto(StringRef input) {
  for (int dtype = 0; dtype < kNumDTypes; ++dtype)
    attempt([&] {
      use(host::fromTensorProto(input.str(), static_cast<DType>(dtype)));
    });
}

void wav(StringRef input) {
  use(media::decodeWav(input, -1, -1).samples);
  use(media::decodeWav(input, 7, 3).samples);
}

using Target = void (*)(StringRef);
constexpr std::pair<StringLiteral, Target> kTargets[] = {
    {"checkpoint", checkpoint},
    {"example", example},
    {"image", image},
    {"json", [](StringRef input) { use(parseTensor(input)); }},
    {"mlir", mlirModel},
    {"npy", [](StringRef input) { use(readNpy(put("a.npy", input))); }},
    {"npz", [](StringRef input) { use(readNpz(put("a.npz", input))); }},
    {"request", request},
    {"safetensors",
     [](StringRef input) {
       use(readSafetensors(put("a.safetensors", input)));
     }},
    {"saved_model", savedModel},
    {"stablehlo", stablehlo},
    {"tensor_proto", tensorProto},
    {"vocabulary", vocabulary},
    {"wav", wav}};

Target target = nullptr;

/// Returns the mutated input, or "" if the target has no mutator of its own or
/// the input does not parse.
std::string mutateModel(StringRef input, unsigned seed) {
  if (target == mlirModel) {
    std::string changed = input.str();
    mutate(changed, seed);
    return changed;
  }
  StringRef graph = input.split(kNextFile).first;
  proto::SavedModel model;
  if (target != savedModel || !model.ParseFromString(graph.str()))
    return "";
  model.DiscardUnknownFields();
  mutate(model, seed);
  return text(model.SerializeAsString(), input.drop_front(graph.size()));
}

} // namespace
} // namespace statelift::fuzz

using namespace statelift;
using namespace statelift::fuzz;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  for (auto [name, function] : kTargets)
    if (llvm::is_contained(ArrayRef(*argv, *argc), text("--target=", name)))
      target = function;
  if (!target)
    llvm::reportFatalUsageError(StringRef(text(
        "give a --target= of ", quotedList(llvm::make_first_range(kTargets)))));
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  attempt([&] { target({reinterpret_cast<const char *>(data), size}); });
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit,
                               unsigned seed) {
  std::string changed =
      seed % 16 ? mutateModel({reinterpret_cast<char *>(data), size}, seed)
                : "";
  if (changed.empty() || changed.size() > limit)
    return LLVMFuzzerMutate(data, size, limit);
  llvm::copy(changed, data);
  return changed.size();
}
}
// NOLINTEND(readability-identifier-naming)
