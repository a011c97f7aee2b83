// The first few shapes that a function meets each get code of their own. A
// function that meets more is likely to go on doing so, and from then on is
// only lowered and planned, onto kernels that all sizes share.
//
// One set of shapes has several codes where the arguments' values decide the
// size of a window. Each checks its guess of that size before anything else.

#include "Driver/Runner.h"

#include "Base/Memory.h"
#include "Base/ProcessForks.h"
#include "Base/Recycled.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/OpView.h"
#include "IR/Diagnostics.h"
#include "Transforms/Passes.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"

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
    logs.clear();
    made.clear();
  }

  std::vector<void *> addresses;
  std::vector<exec::DerivedValues *> versions;
  std::vector<exec::UndoLog *> logs;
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
      if (std::optional<Guess> guess = guessOf(check))
        guesses.push_back(*guess);
    });
    executable = engine::Compilation(lowered, options).finish();
    isShared = options.sharesKernels;
  }

  /// Whether it is sure to guess wrongly where other code has.
  bool repeats(const exec::WrongGuess &wrong) const {
    return llvm::any_of(guesses, [&](const Guess &guess) {
      return guess.site == wrong.guess.site && guess.size != wrong.actual;
    });
  }

  std::vector<ArgumentSpec> arguments;
  Problem problem;

  /// Absent for a result that is written over its argument.
  std::vector<std::optional<ArgumentSpec>> results;
  std::vector<Guess> guesses;
  std::optional<exec::Executable> executable;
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

Runner::Runner(func::FuncOp function, Environment &environment, bool endsCall)
    : function(function), environment(environment),
      // Strings are looked up after the code has run, which takes memory.
      savesAllWrites(!endsCall ||
                     llvm::any_of(function.getResultTypes(), [](Type type) {
                       return tf::isString(type);
                     })) {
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
    return {.tensor = &variable.read(), .derived = &variable.derived};
  bool isAbsent = arguments[argument].isWriteOnly && !variable.isInitialized();
  return {isAbsent ? nullptr : &variable.read(), &variable};
}

Runner::Choice Runner::codeFor(ArrayRef<Operand> operands,
                               ArrayRef<exec::WrongGuess> wrong) {
  std::scoped_lock lock(mutex);
  auto found = llvm::find_if(cache, [&](const std::shared_ptr<Code> &code) {
    return llvm::equal(operands, code->arguments, fits) &&
           llvm::none_of(wrong, std::bind_front(&Code::repeats, code.get()));
  });
  bool isNew = found == cache.end();
  if (isNew)
    cache.push_front(build(operands, numBuilds < environment.tailoredShapes));
  else
    cache.splice(cache.begin(), cache, found);
  if (cache.size() > kMaxShapes)
    cache.pop_back();

  std::shared_ptr<Code> &code = cache.front();
  if (!code->problem && code->isShared &&
      ++code->calls == kCallsBeforeTailoring)
    code = build(operands, /*isTailored=*/true);
  return {code, code->problem, isNew};
}

std::shared_ptr<Runner::Code> Runner::build(ArrayRef<Operand> operands,
                                            bool isTailored) {
  std::scoped_lock lock(environment.contextMutex);
  ForkBarrier barrier;
  size_t bytes = kBytesPerLowering;
  for (auto [argument, operand] : llvm::zip(arguments, operands))
    if (argument.decidesShape && operand.tensor)
      bytes += 2 * operand.tensor->byteSize();
  func::FuncOp source =
      numBuilds++ < environment.tailoredShapes ? function : scratchCopy(bytes);
  auto code = std::make_shared<Code>();
  std::vector<bool> isUnwritten;
  for (const Operand &operand : operands)
    isUnwritten.push_back(operand.derived != nullptr);
  try {
    code->compile(
        *lower(source, operands, code->arguments),
        {.sharesKernels = !isTailored,
         .savesAllWrites = savesAllWrites,
         .isUnwritten = isUnwritten,
         .profile = environment.profile ? &*environment.profile : nullptr,
         .threads = environment.threads});
  } catch (const lowering::NotStatic &problem) {
    code->problem = std::make_shared<lowering::NotStatic>(problem);
  }
  return code;
}

func::FuncOp Runner::scratchCopy(size_t addedBytes) {
  if (!scratch || scratch->bytes > kMaxScratchBytes) {
    std::string bytecode;
    llvm::raw_string_ostream os(bytecode);
    auto fresh = std::make_unique<Scratch>();
    DiagnosticCapture capture(fresh->context.get());
    capture.check(writeBytecodeToFile(function, os));
    fresh->module = parseSourceString<ModuleOp>(bytecode, fresh->context.get());
    capture.check(success(fresh->module.get() != nullptr));
    scratch = std::move(fresh);
  }
  scratch->bytes += addedBytes;
  return cast<func::FuncOp>(scratch->module->getBody()->front());
}

OwningOpRef<func::FuncOp> Runner::lower(func::FuncOp source,
                                        ArrayRef<Operand> operands,
                                        std::vector<ArgumentSpec> &specs) {
  auto samples = llvm::map_to_vector(operands, [](const Operand &operand) {
    return operand.tensor ? *operand.tensor : Tensor();
  });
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
      OwningOpRef<func::FuncOp> lowered =
          lowerToStableHLO(source, specs, samples);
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
  std::vector<exec::WrongGuess> wrong;
  while (true) {
    auto [code, problem, isNew] = codeFor(operands, wrong);
    if (problem)
      return problem;
    std::optional<exec::WrongGuess> miss =
        tryCode(*code, operands, outputs, journal, threads);
    if (!miss)
      return nullptr;
    // New code misses its own sample only if the engine rounds a float in
    // another way than the lowering did.
    if (isNew || miss->guess.basis != Guess::Basis::Sample)
      return giveUp(*code, miss->guess);
    wrong.push_back(*miss);
  }
}

Runner::Problem Runner::giveUp(Code &code, const Guess &guess) {
  auto problem = std::make_shared<lowering::NotStatic>(
      guess.basis == Guess::Basis::Capacity
          ? "its list grows by more than one item at once"
          : "its size is not always the same",
      "");
  problem->op = guess.site.first;
  std::scoped_lock lock(mutex);
  return code.problem = problem;
}

std::optional<exec::WrongGuess> Runner::tryCode(Code &code,
                                                ArrayRef<Operand> operands,
                                                Results &outputs,
                                                Journal &journal, int threads) {
  Recycled<Frame> frame;
  auto &[addresses, versions, logs, made] = static_cast<Frame &>(frame);

  // Where there is no journal to do so, the logs are begun and ended here.
  bool saves = code.executable->savesArguments();
  bool ownsLogs = saves && !journal.spansSteps;
  llvm::scope_exit undo([&] {
    for (exec::UndoLog *log : logs)
      if (ownsLogs && log)
        log->undo();
  });

  made.resize(results.size());
  for (auto [argument, operand, spec] :
       llvm::zip(arguments, operands, code.arguments)) {
    const Tensor *tensor = operand.tensor;
    exec::UndoLog *log = nullptr;
    if (tensor && argument.updatedBy && !code.results[*argument.updatedBy]) {
      journal.beforeOverwriting(*operand.updated);
      tensor = &operand.updated->modify();
      log = &operand.updated->undoLog;
      if (ownsLogs)
        log->begin(*tensor);
    } else if (!tensor) {
      // If the new value is empty, it is written over the stand-in for none.
      tensor = &(made[*argument.updatedBy] = Tensor(spec.dtype, spec.shape));
    }
    addresses.push_back(tensor->data());
    versions.push_back(operand.derived);
    if (saves)
      logs.push_back(log);
  }
  for (auto [result, spec] : llvm::zip(made, code.results)) {
    if (spec)
      result = Tensor(spec->dtype, spec->shape);
    addresses.push_back(result.data());
  }

  try {
    code.executable->run(addresses, environment.arenas,
                         {threads, versions, &*environment.watch.token, logs});
  } catch (const exec::WrongGuess &wrong) {
    return wrong;
  }

  for (auto [tensor, result] : llvm::zip(made, results))
    if (result.isString)
      tensor = stringsAt(tensor, operands);
  deliver(made, operands, outputs, journal);
  for (exec::UndoLog *log : logs)
    if (ownsLogs && log)
      log->end();
  undo.release();
  return std::nullopt;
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
