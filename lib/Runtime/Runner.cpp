// The first few shapes that a function meets each get code of their own. A
// function that meets more is likely to go on doing so, and from then on is
// only lowered and planned, onto kernels that all sizes share.

#include "Runtime/Runner.h"

#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/OpView.h"
#include "Support/Memory.h"
#include "Support/Recycled.h"
#include "Transforms/Passes.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"

namespace statelift {
namespace {

/// After this many calls, a later shape is worth its own code too.
constexpr int64_t kCallsBeforeTailoring = 5000;
constexpr size_t kMaxShapes = 64;

/// What a scratch context may gather, and what one lowering is taken to add
/// besides the values that it is given.
constexpr size_t kMaxScratchBytes = 8 << 20;
constexpr size_t kBytesPerLowering = 16 << 10;

bool fits(const Runner::Operand &operand, const ArgumentSpec &spec) {
  const Tensor *tensor = operand.tensor;
  return tensor && tensor->shape() == spec.shape &&
         tensor->dtype() == spec.dtype &&
         (!spec.value || tensor->bytes() == spec.value.bytes());
}

/// The strings at `positions`, as lowerToStableHLO numbers them.
Tensor stringsAt(const Tensor &positions, ArrayRef<Runner::Operand> operands) {
  auto stringAt = [&](int64_t position) -> std::string_view {
    for (const Runner::Operand &operand : operands) {
      if (position < 1 || !operand.tensor ||
          operand.tensor->dtype() != DType::String)
        continue;
      if (position <= operand.tensor->size())
        return operand.tensor->strings()[position - 1];
      position -= operand.tensor->size();
    }
    return {};
  };
  auto numbers = positions.as<const int32_t>();
  auto found = llvm::map_range(numbers, stringAt);
  uint64_t bytes = 0;
  for (std::string_view string : found)
    bytes = llvm::SaturatingAdd<uint64_t>(bytes, string.size());
  requireMemory(bytes, 1, "strings of shape ", positions.shape());
  Tensor strings(DType::String, positions.shape());
  llvm::copy(found, strings.strings().begin());
  return strings;
}

/// What the engine is given for one call.
struct Frame {
  void clear() {
    addresses.clear();
    versions.clear();
    made.clear();
  }

  std::vector<void *> addresses;
  std::vector<uint64_t> versions;
  std::vector<Tensor> made;
};

} // namespace

struct Runner::Code {
  void compile(func::FuncOp lowered, const engine::CompileOptions &options) {
    for (Value result : lowered.front().back().getOperands())
      results.emplace_back(ArgumentSpec{dtypeOf(result), shapeOf(result)});
    for (unsigned argument : llvm::seq(lowered.getNumArguments()))
      if (std::optional<unsigned> result = aliasedResult(lowered, argument))
        results[*result].reset();
    // Together, since none takes memory until the call fills them all.
    uint64_t bytes = 0;
    for (const std::optional<ArgumentSpec> &result : results)
      bytes += result ? numElements(result->shape) * sizeOf(result->dtype) : 0;
    requireMemory(bytes, 1, "the ", bytes, " bytes of its results");
    lowered.walk([&](CheckOp check) {
      if (auto node = check->getAttrOfType<StringAttr>(lowering::kGuessFor))
        guesses[check.getMessage()] = node.str();
    });
    executable.emplace(lowered, options);
    isShared = options.sharesKernels;
  }

  std::vector<ArgumentSpec> arguments;
  Problem problem;

  /// Absent for a result that is written over its argument.
  std::vector<std::optional<ArgumentSpec>> results;
  /// The node of each check that is only a guess, by its message.
  StringMap<std::string> guesses;
  std::optional<engine::Executable> executable;
  bool isShared = false;
  int64_t calls = 0;
};

/// A context never frees a type or an attribute, so endless shapes are lowered
/// in one that is replaced from time to time.
struct Runner::Scratch {
  std::unique_ptr<MLIRContext> context = makeContext();
  OwningOpRef<ModuleOp> module;
  size_t bytes = 0;
};

Runner::Runner(func::FuncOp function, Environment &environment)
    : function(function), environment(environment) {
  for (Type type : function.getResultTypes())
    results.push_back({.isString = tf::isString(type)});
  for (unsigned index : llvm::seq(function.getNumArguments())) {
    arguments.push_back({aliasedResult(function, index),
                         function.getArgAttr(index, kWriteOnly) != nullptr});
    if (std::optional<unsigned> result = arguments.back().updatedBy)
      results[*result].updates = index;
  }
}

Runner::~Runner() = default;

Runner::Operand Runner::pass(Variable &variable, unsigned argument) const {
  if (!updates(argument))
    return {.tensor = &variable.read(), .version = variable.version()};
  bool isAbsent = arguments[argument].isWriteOnly && !variable.isInitialized();
  return {isAbsent ? nullptr : &variable.read(), &variable};
}

std::pair<std::shared_ptr<Runner::Code>, Runner::Problem>
Runner::codeFor(ArrayRef<Operand> operands) {
  std::scoped_lock lock(mutex);
  auto found = llvm::find_if(cache, [&](const std::shared_ptr<Code> &code) {
    return llvm::equal(operands, code->arguments, fits);
  });
  if (found != cache.end())
    cache.splice(cache.begin(), cache, found);
  else
    cache.push_front(build(operands, numBuilds < environment.tailoredShapes));
  if (cache.size() > kMaxShapes)
    cache.pop_back();

  std::shared_ptr<Code> &code = cache.front();
  if (!code->problem && code->isShared &&
      ++code->calls == kCallsBeforeTailoring)
    code = build(operands, /*isTailored=*/true);
  return {code, code->problem};
}

std::shared_ptr<Runner::Code> Runner::build(ArrayRef<Operand> operands,
                                            bool isTailored) {
  std::scoped_lock lock(environment.contextMutex);
  size_t bytes = kBytesPerLowering;
  for (auto [argument, operand] : llvm::zip(arguments, operands))
    if (argument.decidesShape && operand.tensor)
      bytes += 2 * operand.tensor->byteSize();
  func::FuncOp source =
      numBuilds++ < environment.tailoredShapes ? function : scratchCopy(bytes);
  auto code = std::make_shared<Code>();
  try {
    code->compile(
        *lower(source, operands, code->arguments),
        {.sharesKernels = !isTailored,
         .profile = environment.profile ? &*environment.profile : nullptr});
  } catch (const lowering::NotStatic &problem) {
    code->problem = std::make_shared<lowering::NotStatic>(problem);
  }
  return code;
}

func::FuncOp Runner::scratchCopy(size_t addedBytes) {
  if (!scratch || scratch->bytes > kMaxScratchBytes) {
    std::string bytecode;
    llvm::raw_string_ostream os(bytecode);
    std::ignore = writeBytecodeToFile(function, os);
    scratch = std::make_unique<Scratch>();
    scratch->module =
        parseSourceString<ModuleOp>(bytecode, scratch->context.get());
  }
  scratch->bytes += addedBytes;
  return cast<func::FuncOp>(scratch->module->getBody()->front());
}

OwningOpRef<func::FuncOp> Runner::lower(func::FuncOp source,
                                        ArrayRef<Operand> operands,
                                        std::vector<ArgumentSpec> &specs) {
  // Each round that fails makes at least one more argument a constant.
  while (true) {
    specs.clear();
    for (auto [argument, operand] : llvm::zip(arguments, operands)) {
      const Tensor *tensor = operand.tensor;
      specs.push_back(!tensor
                          ? ArgumentSpec{operand.updated->spec.dtype, {0}}
                          : ArgumentSpec{tensor->dtype(), tensor->shape(),
                                         argument.decidesShape ? tensor->clone()
                                                               : Tensor()});
    }
    try {
      OwningOpRef<func::FuncOp> lowered = lowerToStableHLO(source, specs);
      prune(*lowered);
      return lowered;
    } catch (const lowering::NeedsArguments &needs) {
      for (unsigned index : needs.arguments) {
        if (!operands[index].tensor)
          operands[index].updated->read();
        arguments[index].decidesShape = true;
      }
    }
  }
}

Runner::Problem Runner::run(ArrayRef<Operand> operands, Results &outputs,
                            Journal &journal, int threads) {
  auto [code, problem] = codeFor(operands);
  if (problem)
    return problem;
  Recycled<Frame> frame;
  auto &[addresses, versions, made] = static_cast<Frame &>(frame);

  auto isInPlace = [&](const Argument &argument, const Operand &operand) {
    return operand.tensor && argument.updatedBy &&
           !code->results[*argument.updatedBy];
  };
  made.resize(results.size());
  for (auto [argument, operand, spec] :
       llvm::zip(arguments, operands, code->arguments)) {
    const Tensor *tensor = operand.tensor;
    if (isInPlace(argument, operand)) {
      journal.beforeOverwriting(*operand.updated);
      tensor = &operand.updated->modify();
    } else if (!tensor) {
      // If the new value is empty, it is written over the stand-in for none.
      tensor = &(made[*argument.updatedBy] = Tensor(spec.dtype, spec.shape));
    }
    addresses.push_back(tensor->data());
    versions.push_back(operand.version);
  }
  for (auto [result, spec] : llvm::zip(made, code->results)) {
    if (spec)
      result = Tensor(spec->dtype, spec->shape);
    addresses.push_back(result.data());
  }

  if (Problem wrongGuess =
          execute(*code, addresses, {threads, versions, &environment.watch},
                  operands, journal))
    return wrongGuess;

  if (journal.spansSteps)
    for (auto [argument, operand] : llvm::zip(arguments, operands))
      if (isInPlace(argument, operand))
        journal.afterOverwriting(*operand.updated);
  for (auto [tensor, result] : llvm::zip(made, results))
    if (result.isString)
      tensor = stringsAt(tensor, operands);
  deliver(made, operands, outputs, journal);
  return nullptr;
}

Runner::Problem Runner::execute(Code &code, ArrayRef<void *> addresses,
                                const engine::CallOptions &options,
                                ArrayRef<Operand> operands, Journal &journal) {
  try {
    code.executable->run(addresses, options);
    return nullptr;
  } catch (const Error &error) {
    const engine::Exposure &exposure = code.executable->exposure();
    ArrayRef<unsigned> exposed = dynamic_cast<const Stopped *>(&error)
                                     ? exposure.toStops
                                     : exposure.toChecks;
    for (unsigned index : exposed)
      journal.afterOverwriting(*operands[index].updated);
    if (!code.guesses.contains(error.what()))
      throw;
    auto problem = std::make_shared<lowering::NotStatic>(error.what(), "");
    problem->node = code.guesses.at(error.what());
    std::scoped_lock lock(mutex);
    code.problem = problem;
    require(exposed.empty(), error.what(), "; later calls will allow for that");
    return problem;
  }
}

void Runner::deliver(MutableArrayRef<Tensor> tensors,
                     ArrayRef<Operand> operands, Results &outputs,
                     Journal &journal) const {
  for (auto [tensor, result] : llvm::zip(tensors, results)) {
    if (!result.updates) {
      outputs.push_back(std::move(tensor));
    } else if (tensor) {
      Variable &variable = *operands[*result.updates].updated;
      journal.beforeAssigning(variable);
      variable.assign(std::move(tensor));
    }
  }
}

} // namespace statelift
