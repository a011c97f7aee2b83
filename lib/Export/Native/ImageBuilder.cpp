#include "Export/Native/ImageBuilder.h"

#include "Dialect/Statelift/Ops.h"
#include "Engine/AheadOfTime.h"
#include "Engine/Rewrite/OpenSizes.h"
#include "Inspect/SizeConditions.h"
#include "Lowering/Builder/KnownValues.h"
#include "Sizes/SizeProgramBuilder.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift::native {
namespace {

using exec::Image;
using Role = Image::Argument::Kind;

/// A program's code must reach all its data by offsets of 32 bits.
constexpr int64_t kMaxDataBytes = 2'000'000'000;
/// Each costs as much code and compile time as the first.
constexpr size_t kMaxVariants = 12;

bool isPassed(const TensorSpec &input, const NamedTensors &constants) {
  return input.shape && !constants.contains(input.name);
}

std::vector<std::string> spellConditions(const OpenInputs &inputs) {
  std::vector<std::string> conditions;
  for (const SizeCondition &condition : sizeConditions())
    conditions.push_back(condition.toString(inputs.names));
  return conditions;
}

/// Describes the caller's arrays, and how their sizes follow from the open
/// ones.
void addArrays(const LoweredSignature &lowered, const NamedTensors &constants,
               Image::Signature &compiled) {
  const OpenInputs &inputs = lowered.inputs;
  SizeProgramBuilder sizes;
  for (auto [index, input] : llvm::enumerate(inputs.specs))
    if (isPassed(input, constants))
      compiled.arrays.push_back(
          {input.name,
           sizes.registerOf(inputs.sizesOf(index).product() *
                            static_cast<int64_t>(sizeOf(input.dtype)))});
  compiled.numInputs = compiled.arrays.size();
  compiled.numOpenSizes = inputs.places.size();

  func::FuncOp main = lowered.function;
  for (auto [output, value] :
       llvm::zip(lowered.outputs, main.front().back().getOperands().take_back(
                                      lowered.outputs.size()))) {
    compiled.arrays.push_back(
        {output.name, sizes.registerOf(engine::bytesOf(value))});
    for (auto [declared, size] : llvm::zip(*output.shape, sizesOf(value)))
      if (declared == kOpenSize)
        compiled.openOutputSizes.push_back(sizes.registerOf(size));
  }
  sizes.addGuards();
  compiled.sizes = std::move(sizes.program);
}

} // namespace

ImageBuilder::ImageBuilder(State &snapshot,
                           ArrayRef<const Variable *> variables,
                           ArrayRef<engine::Processor> processors, int threads)
    : snapshot(snapshot), processors(processors), threads(threads) {
  for (const engine::Processor &processor : processors)
    image.generations.push_back(processor.features);
  for (const Variable *variable : variables) {
    indexOfVariable[variable] = image.variables.size();
    image.variables.push_back({variable->keys,
                               addData(snapshot.read(*variable).tensor),
                               variable->startsAtRandom});
  }
}

size_t ImageBuilder::addData(const Tensor &tensor) {
  size_t index = image.dataBytes.size();
  int64_t bytes = image.dataBytes.emplace_back(tensor.byteSize());
  std::string &symbol = symbols.data.emplace_back();
  // An optimizer's moments and an empty cache take no room in the file.
  if (tensor.bytes().find_first_not_of('\0') == std::string_view::npos) {
    symbols.zeroBytes = std::max(symbols.zeroBytes, bytes);
  } else {
    symbol = text("model.data.", index);
    data.push_back({symbol, tensor.bytes()});
    storedBytes += bytes;
  }
  require(
      storedBytes + symbols.zeroBytes <= kMaxDataBytes, ErrorKind::Unsupported,
      "the model's variables and constants take more than the ", kMaxDataBytes,
      " bytes that can be linked into a program; use statelift's C++ API, "
      "which reads them from their files");
  return index;
}

Function ImageBuilder::add(ModuleSignature &signature,
                           const BundleOptions &options) {
  Function function{signature.name};
  Image::Signature compiled{signature.name};
  std::optional<SizeCoverage> coverage;
  std::vector<std::string> conditionsOfFirst;
  lowerForLibrary(
      signature, snapshot, options, {}, [&](const LoweredSignature &lowered) {
        addArguments(lowered, options.constants, function, compiled);
        addArrays(lowered, options.constants, compiled);
        function.outputs = lowered.outputs;
        function.conditions = spellConditions(lowered.inputs);
        addVariant(lowered, coverage.emplace(), compiled);
        conditionsOfFirst = spellConditions(lowered.inputs);
      });
  compiled.conditions = llvm::join(function.conditions, ", ");

  std::optional<Shape> gap;
  try {
    while ((gap = coverage->findGap()) &&
           compiled.variants.size() < kMaxVariants)
      lowerForLibrary(signature, snapshot, options, gap,
                      [&](const LoweredSignature &lowered) {
                        addVariant(lowered, *coverage, compiled);
                      });
  } catch (const Error &error) {
    lowering::rethrowIfTransient(error);
  }
  // The header promises only what there is code for.
  if (gap)
    function.conditions = conditionsOfFirst;
  image.signatures.push_back(std::move(compiled));
  return function;
}

void ImageBuilder::addArguments(const LoweredSignature &lowered,
                                const NamedTensors &constants,
                                Function &function,
                                Image::Signature &compiled) const {
  std::vector<Image::Argument> ofInput;
  for (const TensorSpec &input : lowered.inputs.specs) {
    ofInput.push_back({isPassed(input, constants) ? Role::Input : Role::Unused,
                       function.inputs.size()});
    if (isPassed(input, constants))
      function.inputs.push_back(input);
  }
  func::FuncOp main = lowered.function;
  for (auto [index, argument] : llvm::enumerate(lowered.arguments))
    compiled.arguments.push_back(
        !argument.variable
            ? ofInput[argument.input]
            : Image::Argument{aliasedResult(main, index)
                                  ? Role::WrittenVariable
                                  : Role::UnwrittenVariable,
                              indexOfVariable.at(argument.variable)});
}

void ImageBuilder::addVariant(const LoweredSignature &lowered,
                              SizeCoverage &coverage,
                              Image::Signature &compiled) {
  // The engine too compiles a size of 1 as fixed.
  Sizes openSizes = SizeSpace::current().openSizes();
  for (Size size : openSizes)
    if (size.sample() == 1)
      size.pin();
  engine::CompileOptions options{.sharesKernels = !openSizes.isFixed(),
                                 .threads = threads};
  for (const Image::Argument &argument : compiled.arguments)
    options.isUnwritten.push_back(argument.kind == Role::UnwrittenVariable);
  Image::Variant variant;
  for (engine::ObjectCode &code : engine::compileAheadOfTime(
           lowered.function, options, processors,
           text("model.routine.", image.signatures.size(), ".",
                compiled.variants.size(), "."))) {
    Image::Code &added = variant.codes.emplace_back(std::move(code.listing),
                                                    symbols.routines.size());
    for (size_t index : llvm::seq(added.listing.routines.size()))
      symbols.routines.push_back(text(code.routinePrefix, index));
    for (const auto &constant : added.listing.constants) {
      auto [known, isNew] = dataOfConstant.try_emplace(constant);
      if (isNew)
        known->second = addData(constant->storage);
      added.constants.push_back(known->second);
    }
    llvm::move(code.objects, std::back_inserter(objects));
  }
  variant.guards = coverage.cover();
  compiled.variants.push_back(std::move(variant));
}

} // namespace statelift::native
