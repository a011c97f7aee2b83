// A call walks the listing. The addresses of all operands are worked out
// beforehand, so that a step costs little more than an indirect call.

#include "Exec/Executable.h"

#include "Base/Cancellation.h"
#include "Base/Fail.h"
#include "Base/FloatMode.h"
#include "Base/Memory.h"
#include "Engine/Codegen/Assembler.h"
#include "Engine/Codegen/CodeCache.h"
#include "Engine/Rewrite/Prepare.h"
#include "Evaluator/Evaluator.h"
#include "Exec/ThreadTrials.h"
#include "Exec/Threads.h"
#include "llvm/ADT/ScopeExit.h"

namespace statelift::engine {
namespace {

using Clock = std::chrono::steady_clock;

/// What one call at a time needs, besides its arena.
struct Workspace {
  /// The arena that the operands point into.
  std::byte *arena = nullptr;
  std::vector<void *> operands;
  ThreadTrials trials;
};

template <typename T>
T load(const void *address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

bool wantsStop(const CallOptions &options) {
  return options.cancellation && options.cancellation->isCancelled();
}

/// The callbacks of one run of a whole loop. No exception may pass through its
/// generated code, so that of a save waits here.
struct LoopContext : LoopCallbacks {
  static int32_t ask(LoopCallbacks *callbacks) noexcept {
    return engine::wantsStop(static_cast<LoopContext *>(callbacks)->options);
  }

  static int32_t runSave(LoopCallbacks *callbacks, int64_t which,
                         void *const *operands) noexcept {
    auto &context = *static_cast<LoopContext *>(callbacks);
    try {
      context.libraryCalls[context.saves[which]](operands, context.options);
    } catch (const std::exception &) {
      context.failure = std::current_exception();
    }
    return context.failure != nullptr;
  }

  const CallOptions &options;
  ArrayRef<LibraryCall> libraryCalls;
  ArrayRef<int64_t> saves;
  std::exception_ptr failure;
};

} // namespace

struct Executable::State {
  Workspace takeWorkspace() {
    if (std::scoped_lock lock(mutex); !idle.empty())
      return idle.pop_back_val();
    Workspace workspace;
    for (const Buffer &buffer : operands)
      workspace.operands.push_back(buffer.home == Buffer::Home::Constant
                                       ? constants[buffer.position].data()
                                       : nullptr);
    return workspace;
  }

  void pointInto(std::byte *arena, Workspace &workspace) const {
    if (std::exchange(workspace.arena, arena) != arena)
      for (auto [buffer, address] : llvm::zip(operands, workspace.operands))
        if (buffer.home == Buffer::Home::Arena)
          address = arena + buffer.position;
  }

  [[noreturn]] void failCheck(const Instruction &check,
                              void *const *all) const {
    const CheckInfo &info = checks[check.index];
    if (info.guess)
      throw WrongGuess(*info.guess, load<int64_t>(all[check.operands + 1]));
    Tensors witnesses;
    for (auto [index, dtype] : llvm::enumerate(info.witnesses))
      witnesses.emplace_back(dtype, Shape(), all[check.operands + 1 + index]);
    fail(ErrorKind::FailedCheck, checkFailure(info.message, witnesses));
  }

  void callKernel(const Instruction &call, void *const *all,
                  int threads) const {
    auto run = [&](int64_t begin, int64_t end) {
      routines[call.index].entry(all + call.operands, call.numbers.data(),
                                 begin, end);
    };
    if (call.grain != 0 && threads > 1)
      shareOut(call.size, call.grain, threads, run);
    else
      run(0, call.size);
  }

  void callLoop(const Instruction &call, void *const *all,
                const CallOptions &options) const {
    LoopContext context{{LoopContext::ask, LoopContext::runSave},
                        options,
                        libraryCalls,
                        call.numbers};
    int32_t outcome =
        routines[call.index].entry(all + call.operands,
                                   reinterpret_cast<const int64_t *>(
                                       static_cast<LoopCallbacks *>(&context)),
                                   0, 0);
    if (context.failure)
      std::rethrow_exception(context.failure);
    if (outcome == kStopped)
      throw Cancelled();
    if (outcome != kNoFailure)
      failCheck(call.blocks[outcome][0], all);
  }

  void execute(const Instruction &instruction, void *const *all,
               const CallOptions &options) const {
    void *const *own = all + instruction.operands;
    const auto &blocks = instruction.blocks;
    switch (instruction.kind) {
    case Instruction::Kind::Kernel:
      return callKernel(instruction, all, options.threads);
    case Instruction::Kind::WholeLoop:
      return callLoop(instruction, all, options);
    case Instruction::Kind::Copy:
      std::memcpy(own[1], own[0], instruction.size);
      return;
    case Instruction::Kind::Library:
      try {
        return libraryCalls[instruction.index](own, options);
      } catch (const std::exception &error) {
        throw toError(error);
      }
    case Instruction::Kind::Check:
      if (load<uint8_t>(own[0]) == 0)
        failCheck(instruction, all);
      return;
    case Instruction::Kind::If:
      return walk(blocks[load<uint8_t>(own[0]) == 0], all, options);
    case Instruction::Kind::Case:
      return walk(
          blocks[std::min<size_t>(load<uint32_t>(own[0]), blocks.size() - 1)],
          all, options);
    case Instruction::Kind::Loop:
      for (walk(blocks[0], all, options); load<uint8_t>(own[0]) != 0;
           walk(blocks[0], all, options)) {
        if (wantsStop(options))
          throw Cancelled();
        walk(blocks[1], all, options);
      }
    }
  }

  void walk(ArrayRef<Instruction> block, void *const *all,
            const CallOptions &options) const {
    for (const Instruction &instruction : block) {
      Clock::time_point start =
          instruction.profile ? Clock::now() : Clock::time_point();
      execute(instruction, all, options);
      if (instruction.profile)
        instruction.profile->add(Clock::now() - start);
    }
  }

  std::vector<Instruction> instructions;
  std::vector<Buffer> operands;
  std::vector<LoadedRoutine> routines;
  std::vector<LibraryCall> libraryCalls;
  std::vector<CheckInfo> checks;
  std::vector<Tensor> constants;
  bool savesArguments;
  int64_t arenaBytes;
  /// Each operand that is the caller's, and its index among those addresses.
  std::vector<std::pair<size_t, size_t>> operandsOfCaller;

  std::mutex mutex;
  SmallVector<Workspace, 1> idle;
};

Executable::Executable(func::FuncOp function, const CompileOptions &options) {
  requireSupported(function);
  prepare(function);
  Plan plan = planFunction(function, options);
  Listing listing = assemble(plan, options, hostVectorBytes());
  std::vector<LoadedRoutine> routines =
      loadRoutines(listing.routines, options.threads);
  state.reset(new State{
      std::move(listing.instructions), std::move(listing.operands),
      std::move(routines), std::move(plan.libraryCalls), std::move(plan.checks),
      std::move(plan.constantValues), plan.savesArguments, plan.arenaBytes});
  for (auto [operand, buffer] : llvm::enumerate(state->operands))
    if (buffer.home == Buffer::Home::Caller)
      state->operandsOfCaller.emplace_back(operand, buffer.position);
}

Executable::~Executable() = default;

void Executable::run(ArrayRef<void *> addresses, Arenas &arenas,
                     const CallOptions &options) {
  Tensor arena = arenas.take(state->arenaBytes);
  llvm::scope_exit release([&] { arenas.giveBack(std::move(arena)); });
  Workspace workspace = state->takeWorkspace();
  llvm::scope_exit giveBack([&] {
    std::scoped_lock lock(state->mutex);
    state->idle.push_back(std::move(workspace));
  });
  state->pointInto(arena.data(), workspace);
  for (auto [operand, index] : state->operandsOfCaller)
    workspace.operands[operand] = addresses[index];
  CallOptions chosen = options;
  if (workspace.trials.nextRunsAlone())
    chosen.threads = 1;
  ScopedFloatMode mode(FloatMode::flushing());
  Clock::time_point start = Clock::now();
  state->walk(state->instructions, workspace.operands.data(), chosen);
  if (options.threads > 1)
    workspace.trials.record(Clock::now() - start);
}

bool Executable::savesArguments() const { return state->savesArguments; }

} // namespace statelift::engine
