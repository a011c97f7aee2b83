#include "Driver/Specializations.h"

#include "Base/Memory.h"
#include "Base/ProcessForks.h"
#include "Dialect/Statelift/Ops.h"
#include "IR/Attributes.h"
#include "IR/Bytecode.h"
#include "Transforms/Passes.h"
#include "llvm/ADT/ScopeExit.h"

namespace statelift {
namespace {

/// After this many calls, a later shape is worth kernels of its own too.
constexpr int64_t kCallsBeforeSpecializing = 5000;
constexpr size_t kMaxShapes = 64;
/// The lowering guesses no size from a larger operand.
constexpr int64_t kMaxSampleElements = 64;

/// What a scratch context may gather, and what one lowering is taken to add
/// besides the values that it is given.
constexpr size_t kMaxScratchBytes = 8 << 20;
constexpr size_t kBytesPerLowering = 16 << 10;

bool hasElements(const Tensor &tensor, const Tensor &wanted) {
  return tensor && tensor.bytes() == wanted.bytes();
}

bool fits(const Operand &operand, const ArgumentSpec &spec) {
  const Tensor *tensor = operand.tensor;
  // A variable that has no value is passed as an empty tensor.
  if (!tensor)
    return spec.shape == Shape{0} &&
           spec.dtype == operand.updated->spec.dtype && !spec.value;
  return tensor->shape() == spec.shape && tensor->dtype() == spec.dtype &&
         (!spec.value || hasElements(*tensor, spec.value));
}

bool fits(const Code &code, ArrayRef<Operand> operands) {
  for (auto [index, operand, spec] : llvm::enumerate(operands, code.arguments))
    if (!fits(operand, spec) ||
        code.isUnwritten[index] != (operand.derived != nullptr))
      return false;
  return true;
}

/// Whether the code is sure to guess wrongly where other code has.
bool repeats(const Code &code, const exec::WrongGuess &wrong) {
  return llvm::any_of(code.guesses, [&](const Guess &guess) {
    return guess.site == wrong.guess.site && guess.size != wrong.actual;
  });
}

void describeResults(func::FuncOp lowered, Code &code) {
  for (Value result : lowered.front().back().getOperands())
    code.results.emplace_back(ArgumentSpec{dtypeOf(result), shapeOf(result)});
  for (unsigned argument : llvm::seq(lowered.getNumArguments()))
    if (std::optional<unsigned> result = aliasedResult(lowered, argument))
      code.results[*result].reset();
  // They are checked together, since none takes memory until the call fills it.
  uint64_t bytes = 0;
  for (const std::optional<ArgumentSpec> &result : code.results)
    bytes += result ? numElements(result->shape) * sizeOf(result->dtype) : 0;
  requireMemory(bytes, 1, "the ", bytes, " bytes of its results");
}

} // namespace

bool Code::wasGuessedFrom(ArrayRef<Operand> operands) const {
  return llvm::all_of(llvm::zip(operands, samples), [](auto pair) {
    auto [operand, sample] = pair;
    return !sample || (operand.tensor && hasElements(*operand.tensor, sample));
  });
}

/// A copy of all that a compile needs to know of a call, which may have let go
/// of its state by then.
struct Specializations::Request {
  bool hasShapesOf(const Request &other) const {
    return llvm::equal(samples, other.samples,
                       [](auto &a, auto &b) { return a.shape() == b.shape(); });
  }

  /// Each has its operand's dtype and shape, but only some have the elements.
  std::vector<Tensor> samples;
  /// Their tensors are the samples.
  std::vector<Operand> operands;
  std::vector<exec::WrongGuess> wrong;
  /// The code with shared kernels that this is to replace, if there is one.
  std::shared_ptr<Code> replaces;
};

/// A context never frees a type or an attribute, so endless shapes are lowered
/// in one that is replaced from time to time.
struct Specializations::Scratch {
  std::unique_ptr<MLIRContext> context = makeContext();
  OwningOpRef<ModuleOp> module;
  size_t bytes = 0;
};

Specializations::Specializations(func::FuncOp function, Compiler &compiler,
                                 bool savesAllWrites)
    : function(function), compiler(compiler), savesAllWrites(savesAllWrites),
      decidesShape(function.getNumArguments()) {}

Specializations::~Specializations() = default;

auto Specializations::find(ArrayRef<Operand> operands,
                           ArrayRef<exec::WrongGuess> wrong)
    -> Codes::iterator {
  return llvm::find_if(codes, [&](const std::shared_ptr<Code> &code) {
    return fits(*code, operands) &&
           (llvm::none_of(wrong, std::bind_front(repeats, std::cref(*code))) ||
            code->wasGuessedFrom(operands));
  });
}

std::pair<std::shared_ptr<Code>, Problem>
Specializations::get(ArrayRef<Operand> operands,
                     ArrayRef<exec::WrongGuess> wrong, Call &call) {
  while (true) {
    std::unique_lock lock(mutex);
    auto found = find(operands, wrong);
    std::shared_ptr<Code> code = found == codes.end() ? nullptr : *found;
    if (code) {
      codes.splice(codes.begin(), codes, found);
      if (code->problem || !code->sharesKernels ||
          ++code->numCalls != kCallsBeforeSpecializing)
        return {std::move(code), (*found)->problem};
    }
    lock.unlock();

    auto request = std::make_shared<Request>(
        std::vector<Tensor>(operands.size()), operands, wrong, code);
    for (auto [operand, sample, isNeeded] :
         llvm::zip(request->operands, request->samples, decidesShape)) {
      if (const Tensor *tensor = operand.tensor) {
        bool isSmall = tensor->size() <= kMaxSampleElements &&
                       tensor->dtype() != DType::String;
        sample = isSmall || isNeeded
                     ? tensor->clone()
                     : Tensor(tensor->dtype(), tensor->shape(), nullptr);
        operand.tensor = &sample;
      }
    }
    call.compile([this, request] { fulfil(*request); });
  }
}

void Specializations::fulfil(const Request &request) {
  std::unique_lock lock(mutex);
  // Many forks may meet a new shape at once, and one compile serves them all.
  progressed.wait(lock, [&] {
    return llvm::none_of(inProgress, [&](const Request *other) {
      return other->hasShapesOf(request);
    });
  });
  if (!request.replaces && find(request.operands, request.wrong) != codes.end())
    return;
  inProgress.push_back(&request);
  llvm::scope_exit finish([&] {
    if (!lock)
      lock.lock();
    inProgress.remove(&request);
    progressed.notify_all();
  });

  lock.unlock();
  std::shared_ptr<Code> code = compile(request);
  lock.lock();
  if (!code)
    return;
  codes.push_front(std::move(code));
  codes.remove(request.replaces);
  if (codes.size() > kMaxShapes)
    codes.pop_back();
}

/// Returns null if the request lacks the value of an operand that turns out to
/// decide a shape. The next request will have it.
std::shared_ptr<Code> Specializations::compile(const Request &request) {
  const Environment &environment = compiler.environment;
  std::unique_lock lock(compiler.mutex);
  ForkBarrier barrier;
  bool isEarly = numCompiles < environment.specializedShapes;
  func::FuncOp source = isEarly ? function : scratchCopyFor(request);
  auto code = std::make_shared<Code>();
  code->sharesKernels = !isEarly && !request.replaces;
  for (const Operand &operand : request.operands)
    code->isUnwritten.push_back(operand.derived != nullptr);

  OwningOpRef<func::FuncOp> lowered;
  try {
    lowered = lower(source, request, code->arguments);
  } catch (const lowering::NotStatic &problem) {
    ++numCompiles;
    code->problem = std::make_shared<lowering::NotStatic>(problem);
    return code;
  }
  if (!lowered)
    return nullptr;
  ++numCompiles;
  describeResults(*lowered, *code);
  lowered->walk([&](CheckOp check) {
    if (std::optional<Guess> guess = guessOf(check))
      code->guesses.push_back(*guess);
  });
  if (!code->guesses.empty())
    code->samples = request.samples;
  engine::Compilation compilation(*lowered,
                                  {.sharesKernels = code->sharesKernels,
                                   .savesAllWrites = savesAllWrites,
                                   .isUnwritten = code->isUnwritten,
                                   .profile = environment.options.profile,
                                   .threads = environment.options.threads});
  // Generating code takes longest, and other shapes can be lowered meanwhile.
  lowered = nullptr;
  lock.unlock();
  code->executable = std::move(compilation).finish();
  return code;
}

func::FuncOp Specializations::scratchCopyFor(const Request &request) {
  if (!scratch || scratch->bytes > kMaxScratchBytes) {
    auto fresh = std::make_unique<Scratch>();
    fresh->module = fromBytecode(toBytecode(function), *fresh->context);
    scratch = std::move(fresh);
  }
  scratch->bytes += kBytesPerLowering;
  for (auto [sample, isConstant] : llvm::zip(request.samples, decidesShape))
    scratch->bytes += isConstant ? 2 * sample.byteSize() : 0;
  return cast<func::FuncOp>(scratch->module->getBody()->front());
}

OwningOpRef<func::FuncOp>
Specializations::lower(func::FuncOp source, const Request &request,
                       std::vector<ArgumentSpec> &specs) {
  // Each round that fails makes at least one more argument a constant.
  while (true) {
    specs.clear();
    for (auto [operand, isConstant] :
         llvm::zip(request.operands, decidesShape)) {
      const Tensor *tensor = operand.tensor;
      if (isConstant && !tensor)
        operand.updated->failAsUninitialized();
      if (isConstant && !*tensor)
        return nullptr;
      specs.push_back(!tensor ? ArgumentSpec{operand.updated->spec.dtype, {0}}
                              : ArgumentSpec{tensor->dtype(), tensor->shape(),
                                             isConstant ? *tensor : Tensor()});
    }
    try {
      OwningOpRef<func::FuncOp> lowered =
          lowerToStableHLO(source, specs, request.samples);
      prune(*lowered);
      return lowered;
    } catch (const lowering::NeedsArguments &needs) {
      for (unsigned index : needs.arguments)
        decidesShape[index] = true;
    }
  }
}

Problem Specializations::giveUp(Code &code, const Guess &guess) {
  auto problem = std::make_shared<lowering::NotStatic>(
      guess.basis == Guess::Basis::Capacity
          ? "its list grows by more than one item at once"
          : "its size is not always the same",
      "");
  problem->op = guess.site.first;
  std::scoped_lock lock(mutex);
  return code.problem = problem;
}

} // namespace statelift
