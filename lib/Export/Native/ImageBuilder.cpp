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
/// Few calls need a signature's neighbouring domains, so no more is begun once
/// so many ops have been lowered for them.
constexpr size_t kOpsForNeighbours = 4096;
/// Even the smallest function costs as much as this many.
constexpr size_t kLeastOpsPerLowering = 64;
/// An error does not quote longer conditions.
constexpr size_t kMaxQuotedBytes = 2000;

bool isPassed(const TensorSpec &input, const NamedTensors &constants) {
  return input.shape && !constants.contains(input.name);
}

std::vector<std::string> spellConditions(const OpenInputs &inputs) {
  std::vector<std::string> conditions;
  for (const SizeCondition &condition : sizeConditions())
    conditions.push_back(condition.toString(inputs.names));
  return conditions;
}

/// Returns a variant that has only its registers, which `sizes` will fill with
/// the sizes of the caller's arrays.
Image::Variant measureArrays(const LoweredSignature &lowered,
                             const NamedTensors &constants,
                             ArrayRef<TensorSpec> outputs,
                             SizeProgramBuilder &sizes) {
  const OpenInputs &inputs = lowered.inputs;
  Image::Variant variant;
  for (auto [index, input] : llvm::enumerate(inputs.specs))
    if (isPassed(input, constants))
      variant.arrayBytes.push_back(
          sizes.registerOf(inputs.sizesOf(index).product() *
                           static_cast<int64_t>(sizeOf(input.dtype))));

  func::FuncOp main = lowered.function;
  for (auto [output, own, value] :
       llvm::zip(outputs, lowered.outputs,
                 main.front().back().getOperands().take_back(outputs.size()))) {
    require(output.admits(*own.shape), "the output '", output.name,
            "' does not have the header's shape");
    variant.arrayBytes.push_back(sizes.registerOf(engine::bytesOf(value)));
    for (auto [declared, size] : llvm::zip(*output.shape, sizesOf(value)))
      if (declared == kOpenSize)
        variant.openOutputSizes.push_back(sizes.registerOf(size));
  }
  return variant;
}

/// Returns the first open size of each input: its batch, or its only length.
std::vector<size_t> leadingSizes(const OpenInputs &inputs) {
  std::vector<size_t> leading;
  for (auto [index, place] : llvm::enumerate(inputs.places))
    if (index == 0 || inputs.places[index - 1].input != place.input)
      leading.push_back(index);
  return leading;
}

size_t countOps(const LoweredSignature &lowered) {
  size_t count = 0;
  lowered.function->walk([&](Operation *) { ++count; });
  return count;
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
  addOtherDomains(draft);
  requireLinkable();

  auto spell = [](auto &conditions) { return llvm::join(conditions, ", "); };
  draft.compiled.conditions = llvm::join(
      llvm::map_range(draft.function.conditions, spell), ", or else ");
  if (draft.compiled.conditions.size() > kMaxQuotedBytes)
    draft.compiled.conditions = "the conditions in the header";
  image.signatures.push_back(std::move(draft.compiled));
  return draft.function;
}

bool ImageBuilder::Draft::hasCode(const Shape &sizes) const {
  std::vector<int64_t> registers;
  return llvm::any_of(compiled.variants, [&](const Image::Variant &variant) {
    return variant.sizes.run(sizes, registers);
  });
}

void ImageBuilder::addDomain(Draft &draft,
                             const std::optional<Shape> &samples) {
  auto lower = [&](const std::optional<Shape> &sizes, auto compile) {
    ++draft.numLowerings;
    lowerForLibrary(draft.source, snapshot, draft.options, sizes, compile);
  };
  std::vector<std::vector<std::string>> ofVariants;
  auto compile = [&](const LoweredSignature &lowered) {
    addVariant(lowered, draft);
    ofVariants.push_back(spellConditions(lowered.inputs));
  };
  std::optional<SizeDomain> domain;
  std::vector<std::string> ofDomain;
  lower(samples, [&](const LoweredSignature &lowered) {
    domain.emplace();
    ofDomain = spellConditions(lowered.inputs);
    if (!samples) {
      addArguments(lowered, draft);
      draft.expected = domain->emptied(leadingSizes(lowered.inputs));
      llvm::append_range(draft.expected, domain->usualSizes());
      draft.opsPerLowering = std::max(kLeastOpsPerLowering, countOps(lowered));
    }
    compile(lowered);
  });

  auto hasCode = [&](const Shape &sizes) { return draft.hasCode(sizes); };
  bool isCovered = true;
  std::optional<Shape> gap = domain->nextGap(hasCode);
  for (size_t tries = 1; gap && tries < kMaxVariants; ++tries) {
    isCovered &= attempt([&] { lower(gap, compile); });
    gap = domain->nextGap(hasCode);
  }
  // The header promises only what there is code for.
  if (isCovered && !gap)
    draft.function.conditions.push_back(ofDomain);
  else
    llvm::append_range(draft.function.conditions, ofVariants);
  llvm::append_range(draft.neighbours, domain->neighbours(hasCode));
}

void ImageBuilder::addOtherDomains(Draft &draft) {
  std::set<Shape> tried;
  auto tryDomain = [&](const Shape &samples) {
    if (tried.insert(samples).second && !draft.hasCode(samples))
      attempt([&] { addDomain(draft, samples); });
  };
  for (const Shape &samples : draft.expected)
    if (draft.compiled.variants.size() < 3 * kMaxVariants)
      tryDomain(samples);
  size_t last = draft.numLowerings + kOpsForNeighbours / draft.opsPerLowering;
  for (; !draft.neighbours.empty() && draft.numLowerings < last;
       draft.neighbours.pop_front())
    tryDomain(draft.neighbours.front());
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

void ImageBuilder::addVariant(const LoweredSignature &lowered, Draft &draft) {
  Image::Signature &compiled = draft.compiled;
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
  SizeProgramBuilder sizes;
  Image::Variant variant = measureArrays(lowered, draft.options.constants,
                                         draft.function.outputs, sizes);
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
  sizes.addGuards();
  variant.sizes = std::move(sizes.program);
  compiled.variants.push_back(std::move(variant));
}

} // namespace statelift::native
