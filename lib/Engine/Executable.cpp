#include "Engine/Executable.h"

#include "Engine/Codegen/FunctionEmitter.h"
#include "Engine/Codegen/NativeCode.h"
#include "Engine/Prepare.h"
#include "Evaluator/Evaluator.h"
#include "Support/Fail.h"

namespace statelift::engine {

struct Executable::State {
  // Nothing may be thrown through generated code, so failures wait here.
  static bool callLibrary(State *state, int32_t index, void *const *addresses) {
    try {
      state->plan.libraryCalls[index](addresses, state->options);
      return true;
    } catch (const std::exception &error) {
      state->failure = error.what();
      return false;
    }
  }

  static void failCheck(State *state, int32_t index, const uint64_t *values) {
    const CheckInfo &check = state->plan.checks[index];
    Tensors witnesses;
    for (DType dtype : check.witnesses)
      witnesses.emplace_back(dtype, Shape(), values++);
    state->failure = checkFailure(check.message, witnesses);
  }

  Plan plan;
  std::optional<NativeCode> code;
  void (*entry)(void **) = nullptr;
  Tensor arena;
  std::vector<void *> table;
  std::optional<std::string> failure;
  CallOptions options;
  std::mutex mutex;
};

Executable::Executable(func::FuncOp function, const CompileOptions &options)
    : state(std::make_unique<State>()) {
  requireSupported(function);
  prepare(function);
  Plan &plan = state->plan = planFunction(function);
  state->arena = Tensor(DType::UInt8, {plan.arenaBytes});
  state->code.emplace(
      *emitLoops(plan, hostVectorBytes()),
      ArrayRef<std::pair<StringRef, void *>>{
          {kLibraryCallback, reinterpret_cast<void *>(State::callLibrary)},
          {kCheckCallback, reinterpret_cast<void *>(State::failCheck)}});
  state->entry =
      reinterpret_cast<void (*)(void **)>(state->code->addressOf(kEntryPoint));
  plan.steps.clear(); // They refer to the function's ops.

  state->table.resize(plan.arguments.size() + plan.results.size());
  for (const Tensor &constant : plan.constantValues)
    state->table.push_back(constant.data());
  state->table.push_back(state->arena.data());
  state->table.push_back(state.get());
}

Executable::~Executable() = default;

void Executable::run(ArrayRef<void *> addresses, const CallOptions &options) {
  std::scoped_lock lock(state->mutex);
  state->options = options;
  llvm::copy(addresses, state->table.begin());
  state->entry(state->table.data());
  if (state->failure)
    fail(*std::exchange(state->failure, std::nullopt));
}

ArrayRef<unsigned> Executable::exposedArguments() const {
  return state->plan.exposedArguments;
}

} // namespace statelift::engine
