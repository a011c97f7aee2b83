// The first few shapes that a function meets each get code of their own. A
// function that meets more is likely to go on doing so, and from then on is
// only lowered and planned, onto kernels that all sizes share.

#include "Runtime/Runner.h"

#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/OpView.h"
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
  Tensor strings(DType::String, positions.shape());
  const auto *next = reinterpret_cast<const int32_t *>(positions.data());
  for (std::string &string : strings.strings()) {
    int64_t position = *next++ - 1;
    for (const Runner::Operand &operand : operands) {
      if (position < 0 || !operand.tensor ||
          operand.tensor->dtype() != DType::String)
        continue;
      if (position < operand.tensor->size())
        string = operand.tensor->strings()[position];
      position -= operand.tensor->size();
    }
  }
  return strings;
}

} // namespace

struct Runner::Code {
  Code(std::vector<ArgumentSpec> specs, func::FuncOp lowered,
       const engine::CompileOptions &options)
      : arguments(std::move(specs)), results(resultsOf(lowered)),
        executable(lowered, options), isTailored(!options.sharesKernels) {}

  static std::vector<std::optional<ArgumentSpec>>
  resultsOf(func::FuncOp function) {
    std::vector<std::optional<ArgumentSpec>> results;
    for (Value result : function.front().back().getOperands())
      results.emplace_back(ArgumentSpec{dtypeOf(result), shapeOf(result)});
    for (unsigned argument : llvm::seq(function.getNumArguments()))
      if (std::optional<unsigned> result = aliasedResult(function, argument))
        results[*result].reset();
    return results;
  }

  std::vector<ArgumentSpec> arguments;
  /// Absent for a result that is written over its argument.
  std::vector<std::optional<ArgumentSpec>> results;
  engine::Executable executable;
  bool isTailored;
  int64_t calls = 0;
};

/// A context never frees a type or an attribute, so endless shapes are lowered
/// in one that is replaced from time to time.
struct Runner::Scratch {
  std::unique_ptr<MLIRContext> context = makeContext();
  OwningOpRef<ModuleOp> module;
  size_t bytes = 0;
};

Runner::Runner(func::FuncOp function, Session &session)
    : function(function), session(session), isUpdate(function.getNumResults()) {
  for (unsigned index : llvm::seq(function.getNumArguments())) {
    arguments.push_back({aliasedResult(function, index),
                         function.getArgAttr(index, kWriteOnly) != nullptr});
    if (std::optional<unsigned> result = arguments.back().updatedBy)
      isUpdate.set(*result);
  }
  for (Type type : function.getResultTypes())
    isString.push_back(tf::isString(type));
}

Runner::~Runner() = default;

Runner::Operand Runner::pass(Variable &variable, unsigned argument) const {
  if (!updates(argument))
    return {.tensor = &variable.read(), .version = variable.version()};
  bool isAbsent = arguments[argument].isWriteOnly && !variable.isInitialized();
  return {isAbsent ? nullptr : &variable.read(), &variable};
}

std::shared_ptr<Runner::Code> Runner::find(ArrayRef<Operand> operands) {
  std::scoped_lock lock(mutex);
  auto found = llvm::find_if(cache, [&](const std::shared_ptr<Code> &code) {
    return llvm::equal(operands, code->arguments, fits);
  });
  if (found == cache.end())
    return nullptr;
  cache.splice(cache.begin(), cache, found);
  if (!(*found)->isTailored && ++(*found)->calls == kCallsBeforeTailoring)
    *found = build(operands, /*isTailored=*/true);
  return *found;
}

std::shared_ptr<Runner::Code> Runner::compile(ArrayRef<Operand> operands) {
  std::scoped_lock lock(mutex);
  // Another thread may have done it while this one waited.
  if (!cache.empty() && llvm::equal(operands, cache.front()->arguments, fits))
    return cache.front();
  cache.push_front(build(operands, numBuilds < session.tailoredShapes));
  if (cache.size() > kMaxShapes)
    cache.pop_back();
  return cache.front();
}

std::shared_ptr<Runner::Code> Runner::build(ArrayRef<Operand> operands,
                                            bool isTailored) {
  std::scoped_lock lock(session.contextMutex);
  size_t bytes = kBytesPerLowering;
  for (auto [argument, operand] : llvm::zip(arguments, operands))
    if (argument.decidesShape && operand.tensor)
      bytes += 2 * operand.tensor->byteSize();
  func::FuncOp source =
      numBuilds++ < session.tailoredShapes ? function : scratchCopy(bytes);
  std::vector<ArgumentSpec> specs;
  OwningOpRef<func::FuncOp> lowered = lower(source, operands, specs);
  return std::make_shared<Code>(
      std::move(specs), *lowered,
      engine::CompileOptions{.sharesKernels = !isTailored,
                             .profile = session.profile ? &*session.profile
                                                        : nullptr});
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

SmallVector<Tensor, 4> Runner::run(Code &code, ArrayRef<Operand> operands,
                                   Journal &journal, int threads) const {
  SmallVector<void *, 32> addresses;
  SmallVector<uint64_t, 16> versions;
  SmallVector<Variable *, 16> overwritten;
  for (auto [argument, operand] : llvm::zip(arguments, operands)) {
    const Tensor *tensor = operand.tensor;
    if (tensor && argument.updatedBy && !code.results[*argument.updatedBy]) {
      journal.beforeOverwriting(*operand.updated);
      tensor = &operand.updated->modify();
      overwritten.push_back(operand.updated);
    }
    addresses.push_back(tensor ? tensor->data() : nullptr);
    versions.push_back(operand.version);
  }
  SmallVector<Tensor, 4> results(code.results.size());
  for (auto [result, spec] : llvm::zip(results, code.results)) {
    if (spec)
      result = Tensor(spec->dtype, spec->shape);
    addresses.push_back(result.data());
  }

  try {
    code.executable.run(addresses, {threads, versions});
  } catch (const Error &) {
    for (unsigned index : code.executable.exposedArguments())
      journal.afterOverwriting(*operands[index].updated);
    throw;
  }

  if (journal.spansSteps)
    for (Variable *variable : overwritten)
      journal.afterOverwriting(*variable);
  for (unsigned index : isString.set_bits())
    results[index] = stringsAt(results[index], operands);
  // An empty value takes the place of the empty stand-in for none.
  for (auto [argument, operand, spec] :
       llvm::zip(arguments, operands, code.arguments))
    if (!operand.tensor && !results[*argument.updatedBy])
      results[*argument.updatedBy] = Tensor(spec.dtype, spec.shape);
  assignUpdates(results, operands, journal);
  return results;
}

void Runner::assignUpdates(SmallVectorImpl<Tensor> &results,
                           ArrayRef<Operand> operands, Journal &journal) const {
  for (auto [argument, operand] : llvm::zip(arguments, operands)) {
    if (argument.updatedBy && results[*argument.updatedBy]) {
      journal.beforeAssigning(*operand.updated);
      operand.updated->assign(std::move(results[*argument.updatedBy]));
    }
  }
  size_t kept = 0;
  for (size_t index = 0; index < results.size(); ++index)
    if (!isUpdate[index])
      std::swap(results[kept++], results[index]);
  results.truncate(kept);
}

} // namespace statelift
