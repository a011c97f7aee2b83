#include "State/Call.h"

#include "Base/Memory.h"

namespace statelift {
namespace {

/// Other calls may keep changing what this one needs. After this many restarts
/// it keeps the lock while it compiles, so that it is sure to end.
constexpr int kMaxRestarts = 16;
/// How often a call that waits for a compile checks whether others are waiting
/// for its lock.
constexpr std::chrono::milliseconds kPollPeriod{1};

} // namespace

void Call::run(function_ref<void()> body) {
  throwingOnlyErrors([&] {
    for (;; ++numRestarts) {
      try {
        return attempt(body);
      } catch (const Restart &) {
        finishCompiles();
      }
    }
  });
}

void Call::attempt(function_ref<void()> body) {
  hasStarted.store(false, std::memory_order_relaxed);
  using Mode = ReadWriteLock::Mode;
  ReadWriteLock::Guard guard(state.lock,
                             footprint.writesState ? Mode::Write : Mode::Read,
                             cancellation);
  if (!footprint.writesState)
    return body();
  if (!borrowed)
    borrowed.emplace(memory.journals);
  journal().begin(state, footprint.writtenVariables);
  try {
    body();
  } catch (...) {
    journal().rollBack();
    throw;
  }
  journal().commit();
}

void Call::markStarted() {
  if (!hasStarted.exchange(true))
    workStart = Clock::now();
}

void Call::compile(std::function<void()> work) {
  if (numRestarts >= kMaxRestarts ||
      (hasStarted && footprint.hasOutsideEffects))
    return work();
  if (!hasStarted)
    restartAfter(std::async(std::launch::deferred, std::move(work)));
  // Now a restart would throw work away. So the call gives up the lock only if
  // another wants it, and the compile has taken longer than that work did. To
  // watch for that, it compiles on another thread.
  Clock::time_point start = Clock::now();
  Clock::duration workDone = start - workStart.load();
  std::future<void> compiled =
      std::async(std::launch::async | std::launch::deferred, std::move(work));
  while (compiled.wait_for(kPollPeriod) == std::future_status::timeout)
    if (state.lock.isAwaited() && Clock::now() - start > workDone)
      restartAfter(std::move(compiled));
  workStart = Clock::now() - workDone;
  compiled.get();
}

void Call::restartAfter(std::future<void> compiled) {
  std::scoped_lock lock(compilesMutex);
  compiles.push_back(std::move(compiled));
  throw Restart();
}

void Call::finishCompiles() {
  for (std::future<void> &compiled : std::exchange(compiles, {})) {
    try {
      compiled.get();
    } catch (const Error &) {
      if (!hasStarted)
        throw;
      // An op that comes earlier in the program may fail too. So the next
      // attempt compiles without restarting, and reports the first error.
      numRestarts = kMaxRestarts;
    }
  }
  if (cancellation.isCancelled())
    throw Cancelled();
}

Journal &Call::journal() {
  if (!borrowed)
    fail(ErrorKind::DamagedFile,
         "an op that is marked as stateless writes a variable or a table");
  return **borrowed;
}

std::unique_lock<std::mutex> Call::lock(const Variable &variable) const {
  std::mutex *mutex = mutexOf(variable);
  return mutex ? std::unique_lock(*mutex) : std::unique_lock<std::mutex>();
}

} // namespace statelift
