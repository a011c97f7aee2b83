// One call of a signature on one state.
//
// A call holds the state's lock: shared if the signature writes nothing, so
// that such calls overlap, and otherwise alone, with a journal that makes its
// writes all or nothing.
//
// Which code a call needs depends on the state, so it finds out only under the
// lock. To keep a compile from holding up calls that do not need it, the call
// then rolls back, lets go of the lock, and starts again once the code is
// there.
#pragma once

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
  std::mutex journalsMutex;
  std::list<Journal> idleJournals;
};

/// Unwinds a call that will start again. Only Call::run may stop it.
struct Restart {};

class Call {
public:
  Call(State &state, const Footprint &footprint, CallMemory &memory,
       CancellationToken &cancellation)
      : state(state), arenas(memory.arenas), cancellation(cancellation),
        footprint(footprint), memory(memory) {}
  Call(const Call &) = delete;
  ~Call();

  /// Runs `body` with the state locked, as often as it is restarted. If this
  /// throws, which is always an Error, the state is as it was.
  void run(function_ref<void()> body);

  /// Has `work` done, and returns or throws Restart. The caller then looks
  /// again for the code that it lacked. Since `work` may run after a rollback
  /// and with no lock, it must refer neither to the state nor to the stack.
  void compile(std::function<void()> work);
  /// Notes that ops have begun to run, so that a restart would repeat work.
  void markStarted() { hasStarted.store(true, std::memory_order_relaxed); }

  /// Throws Error if the footprint says that the signature writes nothing.
  Journal &journal();
  /// Whether the variable keeps its value throughout the call.
  bool isUnwritten(const Variable &variable) const {
    return !mutexOf(variable);
  }
  /// Keeps the call's other threads from using the variable.
  std::unique_lock<std::mutex> lock(const Variable &variable) const;

  State &state;
  exec::Arenas &arenas;
  CancellationToken &cancellation;

private:
  void attempt(function_ref<void()> body);
  void borrowJournal();
  [[noreturn]] void restartAfter(std::future<void> compiled);
  void finishCompiles();
  std::mutex *mutexOf(const Variable &variable) const {
    return borrowed.empty() ? nullptr : borrowed.front().mutexOf(variable);
  }

  const Footprint &footprint;
  CallMemory &memory;
  /// The journal, if the call writes. A list lends its node with no allocation.
  std::list<Journal> borrowed;
  std::atomic<bool> hasStarted = false;
  int numRestarts = 0;
  std::mutex compilesMutex;
  std::vector<std::future<void>> compiles;
};

} // namespace statelift
