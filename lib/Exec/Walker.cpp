#include "Exec/Walker.h"

#include "Base/Cancellation.h"
#include "Base/Memory.h"
#include "Exec/Executable.h"
#include "Exec/Threads.h"

#include <algorithm>
#include <cstring>

namespace statelift::exec {
namespace {

using Clock = std::chrono::steady_clock;
using Home = Buffer::Home;

template <typename T>
T load(const void *address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

} // namespace

/// The callbacks of one run of a whole loop. No exception may pass through
/// generated code, so one that a save throws is kept here until the loop ends.
struct Walker::LoopContext : LoopCallbacks {
  LoopContext(Walker &walker, const Instruction &loop)
      : LoopCallbacks{poll, runSave,
                      walker.listing.numbers.data() + loop.numbers},
        walker(walker), saves(loop.saves) {}

  static int32_t poll(LoopCallbacks *callbacks) noexcept {
    return static_cast<LoopContext *>(callbacks)->walker.isCancelled();
  }

  static int32_t runSave(LoopCallbacks *callbacks, int64_t which,
                         void *const *operands) noexcept {
    auto &context = *static_cast<LoopContext *>(callbacks);
    try {
      context.walker.kernels[context.saves[which]]->run(
          {operands, *context.walker.options});
    } catch (const std::exception &) {
      context.failure = std::current_exception();
    }
    return context.failure != nullptr;
  }

  Walker &walker;
  std::span<const size_t> saves;
  std::exception_ptr failure;
};

Walker::Walker(const Listing &original)
    : bound(original), operands(listing.operands.size()) {
  for (const LibraryCall &call : listing.libraryCalls)
    kernels.push_back(std::visit(
        [](const auto &parameters) -> std::unique_ptr<LibraryKernel> {
          return makeKernel(parameters);
        },
        call));

  std::vector<size_t> derivationOfResult;
  for (const Derivation &derivation : listing.derivations) {
    derivationOfResult.resize(derivation.firstResult +
                                  derivation.resultBytes.size(),
                              derivations.size());
    derivations.push_back(
        {{derivation.recipe, derivation.resultBytes, DeriveOn::FirstUse},
         std::vector<DerivedSource>(derivation.numSources)});
  }
  derivedFromResult.resize(derivationOfResult.size());

  for (size_t operand = 0; operand < operands.size(); ++operand) {
    const Buffer &buffer = listing.operands[operand];
    auto position = static_cast<size_t>(buffer.position);
    if (buffer.home == Home::Constant) {
      operands[operand] = listing.constants[position]->storage.data();
    } else if (buffer.home == Home::Arena) {
      operandsInArena.push_back({operand, position});
    } else if (buffer.home == Home::Caller) {
      operandsOfCaller.push_back({operand, position});
    } else if (buffer.home == Home::Derived) {
      size_t owner = derivationOfResult[position];
      derivations[owner].uses.push_back(
          {operand, position - listing.derivations[owner].firstResult});
    }
  }
}

bool Walker::bind(std::span<const int64_t> openSizes) {
  bool isOpen = !listing.openNumbers.empty();
  if (isBound && (!isOpen || std::ranges::equal(openSizes, boundSizes)))
    return false;
  isBound = false;
  bound.bind(openSizes);
  layout.place();
  currentArena = nullptr;
  if (isOpen)
    for (const std::unique_ptr<LibraryKernel> &kernel : kernels)
      kernel->resize();
  boundSizes.assign(openSizes.begin(), openSizes.end());
  isBound = true;
  return true;
}

auto Walker::run(std::span<void *const> addresses, std::byte *arena,
                 const CallOptions &callOptions) -> Failed {
  if (std::exchange(currentArena, arena) != arena)
    for (auto [operand, temporary] : operandsInArena)
      operands[operand] = arena + layout.offsetOf(temporary);
  for (auto [operand, index] : operandsOfCaller)
    operands[operand] = addresses[index];
  options = &callOptions;
  static constinit std::atomic<uint64_t> numCalls = 0;
  if (!kernels.empty())
    callId = numCalls.fetch_add(1, std::memory_order_relaxed);
  isDeriving = false;
  return walk(listing.instructions);
}

auto Walker::walk(std::span<const Instruction> block) -> Failed {
  for (const Instruction &instruction : block) {
    Clock::time_point start =
        instruction.profile ? Clock::now() : Clock::time_point();
    if (Failed failed = execute(instruction))
      return failed;
    if (instruction.profile)
      instruction.profile->add(Clock::now() - start);
  }
  return nullptr;
}

auto Walker::execute(const Instruction &instruction) -> Failed {
  void *const *own = operands.data() + instruction.operands;
  const auto &blocks = instruction.blocks;
  switch (instruction.kind) {
  case Instruction::Kind::Kernel:
    callKernel(instruction);
    break;
  case Instruction::Kind::WholeLoop:
    return callLoop(instruction);
  case Instruction::Kind::Together:
    return runTogether(blocks[0]);
  case Instruction::Kind::Copy:
    std::memcpy(own[1], own[0], instruction.size);
    break;
  case Instruction::Kind::Library:
    callLibrary(instruction);
    break;
  case Instruction::Kind::Check:
    return load<uint8_t>(own[0]) == 0 ? &instruction : nullptr;
  case Instruction::Kind::If:
    return walk(blocks[load<uint8_t>(own[0]) == 0]);
  case Instruction::Kind::Case:
    return walk(
        blocks[std::min<size_t>(load<uint32_t>(own[0]), blocks.size() - 1)]);
  case Instruction::Kind::Loop:
    return runLoop(instruction);
  case Instruction::Kind::Derive:
    derive(instruction);
    break;
  }
  return nullptr;
}

void Walker::callKernel(const Instruction &call) const {
  auto run = [&](int64_t begin, int64_t end) {
    listing.routines[call.index].entry(operands.data() + call.operands,
                                       listing.numbers.data() + call.numbers,
                                       begin, end);
  };
  if (call.grain != 0 && options->threads > 1)
    shareOut(call.size, call.grain, options->threads, run);
  else
    run(0, call.size);
}

auto Walker::callLoop(const Instruction &call) -> Failed {
  LoopContext context(*this, call);
  int32_t outcome = listing.routines[call.index].entry(
      operands.data() + call.operands,
      reinterpret_cast<const int64_t *>(static_cast<LoopCallbacks *>(&context)),
      0, 0);
  if (context.failure)
    std::rethrow_exception(context.failure);
  if (outcome == kEndedByCallback)
    throw Cancelled();
  return outcome == kNoFailure ? nullptr : &call.blocks[outcome].front();
}

void Walker::callLibrary(const Instruction &call) {
  auto sourceOf = [&](size_t index) { return sourceAt(call.operands + index); };
  throwingOnlyErrors([&] {
    kernels[call.index]->run({operands.data() + call.operands, *options,
                              sourceOf, callId, listing.routines});
  });
}

auto Walker::runTogether(std::span<const Instruction> loops) -> Failed {
  std::atomic<Failed> failed = nullptr;
  parallelFor(std::ssize(loops), options->threads, [&](int64_t index) {
    if (failed)
      return;
    if (Failed own = walk(loops.subspan(index, 1)))
      failed = own;
  });
  return failed;
}

auto Walker::runLoop(const Instruction &loop) -> Failed {
  while (true) {
    if (Failed failed = walk(loop.blocks[0]))
      return failed;
    if (load<uint8_t>(operands[loop.operands]) == 0)
      return nullptr;
    if (isCancelled())
      throw Cancelled();
    if (Failed failed = walk(loop.blocks[1]))
      return failed;
  }
}

void Walker::derive(const Instruction &instruction) {
  const Derivation &derivation = listing.derivations[instruction.index];
  DerivationState &state = derivations[instruction.index];
  auto pointAt = [&](const DerivedResults &results) {
    for (auto [operand, index] : state.uses)
      operands[operand] = results[index].storage.data();
  };
  auto compute = [&](DerivedResults &results) {
    pointAt(results);
    isDeriving = true;
    // Only an exception keeps the unfinished results out of the cache.
    if (Failed failed = walk(instruction.blocks[0]))
      failCheck(*failed);
    isDeriving = false;
  };

  for (size_t index = 0; index < derivation.numSources; ++index)
    state.sources[index] = sourceAt(instruction.operands + index);
  DerivedResults *cached = state.slot.get(state.sources, compute);
  if (cached)
    pointAt(*cached);
  else
    compute(uncached.emplace_back(allocateResults(derivation.resultBytes)));
  for (size_t index = 0; index < derivation.resultBytes.size(); ++index)
    derivedFromResult[derivation.firstResult + index] =
        cached ? &(*cached)[index].derived : nullptr;
}

std::string Walker::messageOf(const Instruction &failed) const {
  const Check &check = listing.checks[failed.index];
  void *const *witness = operands.data() + failed.operands + 1;
  std::vector<Tensor> witnesses;
  for (DType dtype : check.witnesses)
    witnesses.emplace_back(dtype, Shape(), *witness++);
  return checkFailure(check.message, witnesses);
}

void Walker::failCheck(const Instruction &failed) const {
  if (const std::optional<Guess> &guess = listing.checks[failed.index].guess)
    throw WrongGuess(*guess, load<int64_t>(operands[failed.operands + 1]));
  fail(ErrorKind::FailedCheck, messageOf(failed));
}

DerivedSource Walker::sourceAt(size_t operand) const {
  // A derivation runs only once, so its own steps have no use for a cache.
  if (isDeriving)
    return {};
  auto [home, position, bytes] = listing.operands[operand];
  switch (home) {
  case Home::Caller:
    return {position < std::ssize(options->derived) ? options->derived[position]
                                                    : nullptr,
            bytes};
  case Home::Constant:
    return {&listing.constants[position]->derived, bytes};
  case Home::Derived:
    return {derivedFromResult[position], bytes};
  case Home::Arena:
    break;
  }
  return {};
}

bool Walker::isCancelled() const {
  return options->cancellation && options->cancellation->isCancelled();
}

} // namespace statelift::exec
