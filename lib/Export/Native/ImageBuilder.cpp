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

/// Returns how the sizes of the caller's arrays follow from the open ones.
Image::Domain domainOf(const LoweredSignature &lowered,
                       const NamedTensors &constants,
                       ArrayRef<TensorSpec> outputs) {
  const OpenInputs &inputs = lowered.inputs;
  Image::Domain domain;
  SizeProgramBuilder sizes;
  for (auto [index, input] : llvm::enumerate(inputs.specs))
    if (isPassed(input, constants))
      domain.arrayBytes.push_back(
          sizes.registerOf(inputs.sizesOf(index).product() *
                           static_cast<int64_t>(sizeOf(input.dtype))));

  func::FuncOp main = lowered.function;
  for (auto [output, own, value] :
       llvm::zip(outputs, lowered.outputs,
                 main.front().back().getOperands().take_back(outputs.size()))) {
    require(output.admits(*own.shape), "the output '", output.name,
            "' does not have the header's shape");
    domain.arrayBytes.push_back(sizes.registerOf(engine::bytesOf(value)));
    for (auto [declared, size] : llvm::zip(*output.shape, sizesOf(value)))
      if (declared == kOpenSize)
        domain.openOutputSizes.push_back(sizes.registerOf(size));
  }
  sizes.addGuards();
  domain.sizes = std::move(sizes.program);
  return domain;
}

/// Returns the first open size of each input: its batch, or its only length.
std::vector<size_t> leadingSizes(const OpenInputs &inputs) {
  std::vector<size_t> leading;
  for (auto [index, place] : llvm::enumerate(inputs.places))
    if (index == 0 || inputs.places[index - 1].input != place.input)
      leading.push_back(index);
  return leading;
}

/// Returns false if the model refuses the sizes that `compile` is for.
bool attempt(function_ref<void()> compile) {
  try {
    compile();
    return true;
  } catch (const Error &error) {
    lowering::rethrowIfTransient(error);
    return false;
  }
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
  requireLinkable();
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
  return index;
}

void ImageBuilder::requireLinkable() const {
  require(
      storedBytes + symbols.zeroBytes <= kMaxDataBytes, ErrorKind::Unsupported,
      "the model's variables and constants take more than the ", kMaxDataBytes,
      " bytes that can be linked into a program; use statelift's C++ API, "
      "which reads them from their files");
}

Function ImageBuilder::add(ModuleSignature &signature,
                           const BundleOptions &options) {
  Draft draft{signature, options, {signature.name}, {signature.name}};
  addDomain(draft, std::nullopt);
  for (const Shape &samples : draft.emptySamples)
    if (draft.compiled.variants.size() < 2 * kMaxVariants)
      attempt([&] { addDomain(draft, samples); });
  requireLinkable();

  auto spell = [](auto &conditions) { return llvm::join(conditions, ", "); };
  draft.compiled.conditions = llvm::join(
      llvm::map_range(draft.function.conditions, spell), ", or else ");
  image.signatures.push_back(std::move(draft.compiled));
  return draft.function;
}

void ImageBuilder::addDomain(Draft &draft,
                             const std::optional<Shape> &samples) {
  Image::Signature &compiled = draft.compiled;
  auto lower = [&](const std::optional<Shape> &sizes, auto compile) {
    lowerForLibrary(draft.source, snapshot, draft.options, sizes, compile);
  };
  std::optional<SizeCoverage> coverage;
  std::vector<std::string> allowed, ofFirstVariant;
  size_t lastVariant = compiled.variants.size() + kMaxVariants;
  lower(samples, [&](const LoweredSignature &lowered) {
    coverage.emplace();
    if (!samples) {
      addArguments(lowered, draft);
      draft.emptySamples = coverage->emptied(leadingSizes(lowered.inputs));
    }
    Image::Domain domain =
        domainOf(lowered, draft.options.constants, draft.function.outputs);
    allowed = spellConditions(lowered.inputs);
    addVariant(lowered, *coverage, compiled);
    ofFirstVariant = spellConditions(lowered.inputs);
    compiled.domains.push_back(std::move(domain));
  });

  std::optional<Shape> gap;
  auto fillGap = [&] {
    lower(gap, [&](const LoweredSignature &lowered) {
      addVariant(lowered, *coverage, compiled);
    });
  };
  do
    gap = coverage->findGap();
  while (gap && compiled.variants.size() < lastVariant && attempt(fillGap));
  // The header promises only what there is code for.
  draft.function.conditions.push_back(gap ? ofFirstVariant : allowed);
}

void ImageBuilder::addArguments(const LoweredSignature &lowered,
                                Draft &draft) const {
  Function &function = draft.function;
  Image::Signature &compiled = draft.compiled;
  std::vector<Image::Argument> ofInput;
  for (const TensorSpec &input : lowered.inputs.specs) {
    bool isArray = isPassed(input, draft.options.constants);
    ofInput.push_back(
        {isArray ? Role::Input : Role::Unused, function.inputs.size()});
    if (isArray)
      function.inputs.push_back(input);
  }
  function.outputs = lowered.outputs;
  for (const TensorSpec &array :
       llvm::concat<TensorSpec>(function.inputs, function.outputs))
    compiled.arrays.push_back(array.name);
  compiled.numInputs = function.inputs.size();
  compiled.numOpenSizes = lowered.inputs.places.size();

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
  // A call with an empty input is rare, and not worth code for each generation.
  bool isEmpty = llvm::is_contained(openSizes.samples(), 0);
  Image::Variant variant;
  for (engine::ObjectCode &code : engine::compileAheadOfTime(
           lowered.function, options,
           isEmpty ? processors.take_back() : processors,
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
