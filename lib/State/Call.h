// One call of a signature on one state.
//
// A call holds the state's lock: shared if the signature writes nothing, so
// that such calls overlap, and otherwise alone, with a journal that makes its
// writes all or nothing.
//
// Which code a call needs depends on the state, so it finds out only under the
// lock. To keep a compile from holding up calls that do not need it, the call
// then rolls back, releases the lock, and starts again once the code is there.
// It never discards more work for that than the compile has taken.
#pragma once

#include "Base/Pool.h"
#include "Exec/Arenas.h"
#include "State/Journal.h"

#include <future>

namespace statelift {

/// What a signature may change, which is known before it runs.
struct Footprint {
  /// Whether it may write any variable or table.
  bool writesState = false;
  /// No variable is listed twice.
  std::vector<const Variable *> writtenVariables;
  /// Whether it does something that no rollback undoes, such as printing.
  bool hasOutsideEffects = false;
};

/// The memory that calls borrow. All forks share it, so it grows with the calls
/// that run at once, and not with the forks or the shapes.
struct CallMemory {
  exec::Arenas arenas;
  Pool<Journal> journals;
};

/// Thrown to unwind a call that will start again. Only Call::run may consume
/// it.
struct Restart {};

class Call {
public:
  Call(State &state, const Footprint &footprint, CallMemory &memory,
       CancellationToken &cancellation)
      : state(state), arenas(memory.arenas), cancellation(cancellation),
        footprint(footprint), memory(memory) {}
  Call(const Call &) = delete;

  /// Runs `body` with the state locked, as often as it is restarted. If this
  /// throws, which is always an Error, the state is as it was.
  void run(function_ref<void()> body);

  /// Runs `work`, which compiles code that the call lacks. This either returns
  /// once it is done, or throws Restart and leaves `run` to finish it. Since
  /// `work` may then run after a rollback and with no lock, it must refer
  /// neither to the state nor to the stack.
  void compile(std::function<void()> work);
  /// Notes that ops have begun to run, so that a restart would repeat work.
  void markStarted();

  /// Throws Error if the footprint says that the signature writes nothing.
  Journal &journal();
  /// Whether the variable keeps its value throughout the call.
  bool isUnwritten(const Variable &variable) const {
    return !mutexOf(variable);
  }
  /// Keeps the call's other threads from using the variable. The lock is empty
  /// if the call never writes it.
  std::unique_lock<std::mutex> lock(const Variable &variable) const;

  State &state;
  exec::Arenas &arenas;
  CancellationToken &cancellation;

private:
  using Clock = std::chrono::steady_clock;

  void attempt(function_ref<void()> body);
  [[noreturn]] void restartAfter(std::future<void> compiled);
  void finishCompiles();
  std::mutex *mutexOf(const Variable &variable) const {
    return borrowed ? (*borrowed)->mutexOf(variable) : nullptr;
  }

  const Footprint &footprint;
  CallMemory &memory;
  /// It is empty unless the call writes.
  std::optional<Pool<Journal>::Lease> borrowed;
  std::atomic<bool> hasStarted = false;
  /// When this attempt's ops began to run, plus the time that it has since
  /// spent waiting for compiles.
  std::atomic<Clock::time_point> workStart;
  int numRestarts = 0;
  std::mutex compilesMutex;
  /// The compiles that must end before the next attempt.
  std::vector<std::future<void>> compiles;
};

} // namespace statelift
