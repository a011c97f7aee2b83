#include "Driver/CodeCompiler.h"

#include "Base/ProcessForks.h"
#include "Dialect/Statelift/Ops.h"
#include "Engine/Compilation.h"
#include "IR/Bytecode.h"
#include "Sizes/SizeProgramBuilder.h"
#include "Transforms/Passes.h"

namespace statelift {
namespace {

/// The lowering guesses no size from a larger operand.
constexpr int64_t kMaxSampleElements = 64;
constexpr int64_t kLeastOpenSize = 2;

/// After this many lowerings, a function is likely to need more without end.
constexpr int64_t kLoweringsBeforeScratch = 8;
/// What a scratch context may gather, and what one lowering is taken to add
/// besides the values that it is given.
constexpr size_t kMaxScratchBytes = 8 << 20;
constexpr size_t kBytesPerLowering = 16 << 10;

bool isWorthOpening(int64_t size) {
  return kLeastOpenSize <= size && size <= INT32_MAX;
}

/// Adds the argument's open sizes to the space, which is made if it must be.
ArgumentSpec specOf(const Code::Argument &argument, const Tensor &sample,
                    std::optional<SizeSpace> &space) {
  auto open = [&](int64_t size) {
    if (!space)
      space.emplace().allowsFloats = true;
    return space->addOpenSize(size, kLeastOpenSize);
  };
  ArgumentSpec spec{argument.dtype, {}, argument.value};
  for (auto [dimension, size] : llvm::enumerate(argument.shape))
    spec.shape.push_back(size == kOpenSize ? open(sample.shape()[dimension])
                                           : size);
  for (int64_t index = 0; index < std::ssize(argument.isElementOpen); ++index) {
    auto element = std::get<int64_t>(argument.value.get(index));
    (spec.elements ? *spec.elements : spec.elements.emplace())
        .push_back(argument.isElementOpen[index] ? open(element) : element);
  }
  if (argument.last)
    spec.last = argument.isLastOpen ? open(*argument.last) : *argument.last;
  return spec;
}

void describeResults(func::FuncOp lowered, Code &code,
                     SizeProgramBuilder &sizes) {
  for (Value value : lowered.front().back().getOperands()) {
    Code::Result result{dtypeOf(value), sizesOf(value).samples()};
    for (auto [dimension, size] : llvm::enumerate(sizesOf(value)))
      if (!code.isSpecialized && !size.isFixed())
        result.open.emplace_back(dimension, sizes.registerOf(size));
    code.results.emplace_back(std::move(result));
  }
  for (unsigned argument : llvm::seq(lowered.getNumArguments()))
    if (std::optional<unsigned> result = aliasedResult(lowered, argument))
      code.results[*result].reset();
}

/// Writes the line that STATELIFT_LOG_COMPILES asks for.
void log(func::FuncOp function, const Code &code,
         std::optional<SizeSpace> &space) {
  std::string line = text("statelift: compiled ", function.getName(),
                          code.problem         ? " as a split"
                          : code.isSpecialized ? " for one shape"
                                               : " for many shapes");
  Sizes open = space ? space->openSizes() : Sizes();
  std::vector<std::string> names;
  for (size_t index = 0; index < open.size(); ++index)
    names.push_back(text("s", index));
  for (auto [index, size] : llvm::enumerate(open))
    if (size.isFixed())
      line += text("; s", index, " is pinned to ", size, " by ",
                   space->causeOfGuardOn(index));
  for (const Guard *guard :
       space ? space->guards() : std::vector<const Guard *>())
    if (guard->isRestrictive(kLeastOpenSize) && !guard->size.isFixed())
      line += text("; ", space->toString(*guard, names), " by ", guard->cause);
  llvm::errs() << line + "\n";
}

} // namespace

void CallSample::add(const Operand &operand, bool needsElements) {
  originals.push_back(operand);
  const Tensor *tensor = operand.tensor;
  if (!tensor)
    tensors.emplace_back();
  else if (needsElements || (tensor->size() <= kMaxSampleElements &&
                             tensor->dtype() != DType::String))
    tensors.push_back(tensor->clone());
  else
    tensors.emplace_back(tensor->dtype(), tensor->shape(), nullptr);
}

std::vector<Operand> CallSample::operands() const {
  std::vector<Operand> operands = originals;
  for (auto [operand, tensor] : llvm::zip(operands, tensors))
    operand.tensor = operand.tensor ? &tensor : nullptr;
  return operands;
}

/// A context never frees a type or an attribute, so endless lowerings are done
/// in one that is replaced from time to time.
struct CodeCompiler::Scratch {
  std::unique_ptr<MLIRContext> context = makeContext();
  OwningOpRef<ModuleOp> module;
  size_t bytes = 0;
};

CodeCompiler::CodeCompiler(func::FuncOp function, Compiler &compiler,
                           bool savesAllWrites)
    : function(function), compiler(compiler), savesAllWrites(savesAllWrites),
      decidesShape(function.getNumArguments()) {
  for (Type type : function.getArgumentTypes()) {
    auto ranked = dyn_cast<RankedTensorType>(type);
    declaredShapes.push_back(ranked && !compiler.environment.testsOpenSizes
                                 ? std::optional(ranked.getShape().vec())
                                 : std::nullopt);
  }
}

CodeCompiler::~CodeCompiler() = default;

CallSample CodeCompiler::sampleOf(ArrayRef<Operand> operands) const {
  CallSample sample;
  for (auto [operand, isNeeded] : llvm::zip(operands, decidesShape))
    sample.add(operand, isNeeded);
  return sample;
}

bool CodeCompiler::mayVary(const Operand &operand, size_t argument,
                           size_t dimension) const {
  return !decidesShape[argument] &&
         isDeclaredOpen(operand, argument, dimension);
}

bool CodeCompiler::isDeclaredOpen(const Operand &operand, size_t argument,
                                  size_t dimension) const {
  const std::optional<Shape> &declared = declaredShapes[argument];
  if (operand.variable) {
    // A variable seldom changes its shape, unless it is declared to.
    const std::optional<TensorSpec> &spec = operand.variable->declared;
    return spec && spec->shape && dimension < spec->shape->size() &&
           (*spec->shape)[dimension] == kOpenSize && !operand.derived;
  }
  return !declared || dimension >= declared->size() ||
         ShapedType::isDynamic((*declared)[dimension]);
}

/// What earlier lowerings needed saves rounds. But it is presumed only of a
/// scalar, or of a vector of one, since a longer operand may need less.
auto CodeCompiler::presumedOf(const Operand &operand, size_t argument) const
    -> Decisive {
  bool isSingle = !operand.tensor || operand.tensor->size() == 1;
  return decidesShape[argument] && isSingle ? Decisive::All : Decisive::None;
}

/// Returns no argument if the operand's value is needed, and was not copied.
std::optional<Code::Argument> CodeCompiler::describe(const Operand &operand,
                                                     size_t index,
                                                     Decisive decisive) const {
  const Tensor *tensor = operand.tensor;
  if (!tensor && decisive != Decisive::None)
    operand.variable->failAsUninitialized();
  if (!tensor)
    return Code::Argument{operand.variable->spec.dtype, {0}};
  Code::Argument argument{tensor->dtype(), tensor->shape(),
                          operand.derived != nullptr};
  for (auto [dimension, size] : llvm::enumerate(argument.shape))
    if (isWorthOpening(size) && decisive != Decisive::All &&
        isDeclaredOpen(operand, index, dimension))
      size = kOpenSize;
  if (decisive == Decisive::None)
    return argument;
  if (!*tensor)
    return std::nullopt;
  if (decisive == Decisive::Last) {
    argument.last = std::get<int64_t>(tensor->get(tensor->size() - 1));
    argument.isLastOpen = isWorthOpening(*argument.last);
    return argument;
  }
  argument.value = *tensor;
  if (isSigned(tensor->dtype()) && tensor->size() <= kMaxSampleElements)
    for (int64_t element = 0; element < tensor->size(); ++element)
      argument.isElementOpen.push_back(
          isWorthOpening(std::get<int64_t>(tensor->get(element))));
  if (!llvm::is_contained(argument.isElementOpen, true))
    argument.isElementOpen.clear();
  return argument;
}

func::FuncOp CodeCompiler::sourceFor(const CallSample &sample) {
  if (numLowerings++ < kLoweringsBeforeScratch)
    return function;
  if (!scratch || scratch->bytes > kMaxScratchBytes) {
    auto fresh = std::make_unique<Scratch>();
    fresh->module = fromBytecode(toBytecode(function), *fresh->context);
    scratch = std::move(fresh);
  }
  scratch->bytes += kBytesPerLowering;
  for (auto [tensor, isConstant] : llvm::zip(sample.tensors, decidesShape))
    scratch->bytes += isConstant ? 2 * tensor.byteSize() : 0;
  return cast<func::FuncOp>(scratch->module->getBody()->front());
}

/// Fills in the code's arguments. Returns null if it sets the code's problem
/// instead, or if the sample lacks a value.
OwningOpRef<func::FuncOp> CodeCompiler::lower(const CallSample &sample,
                                              Code &code,
                                              std::optional<SizeSpace> &space) {
  func::FuncOp source = sourceFor(sample);
  std::vector<Decisive> decisive;
  for (auto [index, operand] : llvm::enumerate(sample.operands()))
    decisive.push_back(presumedOf(operand, index));
  // Each round that fails learns that one more argument decides a shape.
  while (true) {
    space.reset();
    code.arguments.clear();
    std::vector<ArgumentSpec> specs;
    for (auto [index, operand] : llvm::enumerate(sample.operands())) {
      std::optional<Code::Argument> argument =
          describe(operand, index, decisive[index]);
      if (!argument)
        return nullptr;
      specs.push_back(specOf(*argument, sample.tensors[index], space));
      code.arguments.push_back(std::move(*argument));
    }
    try {
      OwningOpRef<func::FuncOp> lowered =
          lowerToStableHLO(source, specs, sample.tensors);
      prune(*lowered);
      return lowered;
    } catch (const lowering::NeedsArguments &needs) {
      for (unsigned index : needs.arguments) {
        decidesShape[index] = true;
        decisive[index] =
            needs.needsOnlyLast && decisive[index] == Decisive::None
                ? Decisive::Last
                : Decisive::All;
      }
    } catch (const lowering::NotStatic &problem) {
      code.problem = std::make_shared<lowering::NotStatic>(problem);
      return nullptr;
    }
  }
}

std::shared_ptr<Code> CodeCompiler::compile(const CallSample &sample,
                                            Kernels kernels) {
  const Environment &environment = compiler.environment;
  std::unique_lock lock(compiler.mutex);
  ForkBarrier barrier;
  auto code = std::make_shared<Code>();
  std::optional<SizeSpace> space;
  OwningOpRef<func::FuncOp> lowered = lower(sample, *code, space);
  if (!lowered && !code->problem)
    return nullptr;

  SizeProgramBuilder sizes;
  std::optional<engine::Compilation> compilation;
  if (lowered) {
    bool isOpen = space && !space->openSizes().isFixed();
    code->isSpecialized = kernels == Kernels::Specialized ||
                          (kernels == Kernels::GeneralIfOpen && !isOpen);
    describeResults(*lowered, *code, sizes);
    lowered->walk([&](CheckOp check) {
      if (std::optional<Guess> guess = guessOf(check))
        code->guesses.push_back(*guess);
    });
    if (!code->guesses.empty())
      code->samples = sample.tensors;
    engine::CompileOptions options{.sharesKernels = !code->isSpecialized,
                                   .savesAllWrites = savesAllWrites,
                                   .allowsBFloat16 = environment.allowsBFloat16,
                                   .profile = environment.options.profile,
                                   .threads = environment.options.threads};
    for (const Code::Argument &argument : code->arguments)
      options.isUnwritten.push_back(argument.isUnwritten);
    if (code->isSpecialized)
      code->requireMemoryForResults({});
    compilation.emplace(*lowered, options);
  }
  if (code->isSpecialized) {
    code->restrictTo(sample.operands());
  } else {
    code->isOpen = lowered && space && !space->openSizes().isFixed();
    sizes.addGuards();
    code->program = std::move(sizes.program);
  }
  if (environment.logsCompiles)
    log(function, *code, space);

  // Generating code takes longest, and other shapes can be lowered meanwhile.
  lowered = nullptr;
  space.reset();
  lock.unlock();
  if (compilation)
    code->executable = std::move(*compilation).finish();
  return code;
}

} // namespace statelift
