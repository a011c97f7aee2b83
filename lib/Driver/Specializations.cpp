#include "Driver/Specializations.h"

#include "llvm/ADT/ScopeExit.h"

namespace statelift {
namespace {

/// A function whose ops pin its sizes has a code for each shape.
constexpr size_t kMaxEntries = 64;
/// Each call counts this much for its own sizes, and one against the others. So
/// sizes lead if they have over a quarter of the calls.
constexpr int64_t kVoteWeight = 3;
constexpr int64_t kHotLead = 1000 * kVoteWeight;

bool haveSameShapes(const CallSample &a, const CallSample &b) {
  return llvm::equal(a.tensors, b.tensors, [](const auto &x, const auto &y) {
    return x.shape() == y.shape();
  });
}

/// Returns the size of the first leading dimension that the code leaves open.
std::optional<int64_t> batchSizeOf(const Code &code, const CallSample &sample) {
  for (auto [argument, tensor] : llvm::zip(code.arguments, sample.tensors))
    if (!argument.shape.empty() && argument.shape[0] == kOpenSize)
      return tensor.shape()[0];
  return std::nullopt;
}

} // namespace

bool Specializations::Entry::isNowHot(ArrayRef<int64_t> sizes) {
  if (lead == 0)
    candidate.assign(sizes.begin(), sizes.end());
  lead += sizes.equals(candidate) ? kVoteWeight : -1;
  if (lead < kHotLead)
    return false;
  lead = 0;
  return true;
}

auto Specializations::find(ArrayRef<Operand> operands,
                           ArrayRef<exec::WrongGuess> wrong, BoundSizes &sizes)
    -> Entry * {
  for (Entries *entries : {&exact, &general}) {
    auto found = llvm::find_if(*entries, [&](const Entry &entry) {
      const Code &code = *entry.code;
      return code.bind(operands, sizes) &&
             (llvm::none_of(wrong, std::bind_front(&Code::repeats, &code)) ||
              code.wasGuessedFrom(operands));
    });
    if (found != entries->end()) {
      entries->splice(entries->begin(), *entries, found);
      return &*found;
    }
  }
  return nullptr;
}

void Specializations::add(Entries &entries, std::shared_ptr<const Code> code) {
  entries.push_front({std::move(code)});
  if (entries.size() > kMaxEntries)
    entries.pop_back();
}

std::shared_ptr<const Code>
Specializations::get(ArrayRef<Operand> operands,
                     ArrayRef<exec::WrongGuess> wrong, BoundSizes &sizes,
                     Call &call) {
  while (true) {
    std::unique_lock lock(mutex);
    Entry *entry = find(operands, wrong, sizes);
    if (entry && (entry->code->isSpecialized || entry->code->problem ||
                  !entry->isNowHot(sizes.open)))
      return entry->code;
    lock.unlock();
    requestCode(operands, wrong, entry != nullptr, call);
  }
}

void Specializations::requestCode(ArrayRef<Operand> operands,
                                  ArrayRef<exec::WrongGuess> wrong,
                                  bool hasGeneralCode, Call &call) {
  auto request = std::make_shared<Request>(codeCompiler.sampleOf(operands),
                                           wrong, hasGeneralCode);
  call.compile([this, request] { fulfil(*request); });
}

CodeCompiler::Kernels Specializations::kernelsFor(const Request &request) {
  using Kernels = CodeCompiler::Kernels;
  if (request.isHot)
    return Kernels::Specialized;
  if (numCodes >= environment.specializedShapes)
    return Kernels::General;
  return numCodes == 0 ? Kernels::Specialized : Kernels::GeneralIfOpen;
}

void Specializations::fulfil(const Request &request) {
  const CallSample &sample = request.sample;
  if (environment.testsOpenSizes && !request.isHot)
    compileAhead(sample, [](size_t, int64_t size) {
      return size < 2 ? size : size + 3;
    });

  std::unique_lock lock(mutex);
  // Many forks may meet a new shape at once, and one compile serves them all.
  progressed.wait(lock, [&] {
    return llvm::none_of(inProgress, [&](const Request *other) {
      return haveSameShapes(other->sample, sample);
    });
  });
  BoundSizes sizes;
  if (!request.isHot && find(sample.operands(), request.wrong, sizes))
    return;
  CodeCompiler::Kernels kernels = kernelsFor(request);
  inProgress.push_back(&request);
  llvm::scope_exit finish([&] {
    if (!lock)
      lock.lock();
    inProgress.remove(&request);
    progressed.notify_all();
  });

  lock.unlock();
  std::shared_ptr<const Code> code = codeCompiler.compile(sample, kernels);
  lock.lock();
  if (!code)
    return;
  ++numCodes;
  add(code->isSpecialized ? exact : general, code);

  // Whoever sends batches of several sizes will send one of a single item, and
  // should not wait for a compile then.
  std::optional<int64_t> batch = batchSizeOf(*code, sample);
  if (!batch || !code->isOpen || std::exchange(hasOpenCode, true))
    return;
  lock.unlock();
  compileAhead(sample, [&](size_t dimension, int64_t size) {
    return dimension == 0 && size == batch ? 1 : size;
  });
}

/// Compiles general code for a call that may never come: the sample, with other
/// sizes where they may vary.
void Specializations::compileAhead(
    const CallSample &sample,
    function_ref<int64_t(size_t dimension, int64_t size)> resize) {
  CallSample other = sample;
  for (auto [argument, operand, tensor] :
       llvm::enumerate(other.originals, other.tensors)) {
    Shape shape = tensor.shape();
    for (auto [dimension, size] : llvm::enumerate(shape))
      if (codeCompiler.mayVary(operand, argument, dimension))
        size = resize(dimension, size);
    if (shape != tensor.shape())
      tensor = Tensor(tensor.dtype(), shape, nullptr);
  }
  BoundSizes sizes;
  std::unique_lock lock(mutex);
  if (find(other.operands(), {}, sizes))
    return;
  lock.unlock();
  std::shared_ptr<const Code> code;
  try {
    code = codeCompiler.compile(other, CodeCompiler::Kernels::General);
  } catch (const Error &) {
    // The model does not take those sizes.
    return;
  }
  // With the values of a real call, the lowering might have guessed otherwise.
  if (code && !code->problem && code->guesses.empty()) {
    lock.lock();
    add(general, std::move(code));
  }
}

Problem Specializations::giveUp(const Code &code, ArrayRef<Operand> operands,
                                const Guess &guess) {
  auto problem = std::make_shared<lowering::NotStatic>(
      guess.basis == Guess::Basis::Capacity
          ? "its list grows by more than one item at once"
          : "its size is not always the same",
      "");
  problem->op = guess.site.first;
  auto refusal = std::make_shared<Code>(
      Code{.arguments = code.arguments, .problem = problem});
  refusal->restrictTo(operands);
  std::scoped_lock lock(mutex);
  exact.remove_if(
      [&](const Entry &entry) { return entry.code.get() == &code; });
  add(exact, std::move(refusal));
  return problem;
}

} // namespace statelift
