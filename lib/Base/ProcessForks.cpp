#include "Base/ProcessForks.h"

#include <chrono>
#include <mutex>
#include <pthread.h>
#include <thread>
#include <utility>

namespace statelift {
namespace {

/// How long a fork waits for calls to end, which they may never do.
constexpr std::chrono::seconds kPatience{2};
constexpr std::chrono::microseconds kPollPeriod{100};

/// Barriers read-lock it. Unlike a std::shared_mutex, it may be locked again by
/// a thread that has it, even while a fork waits.
pthread_rwlock_t barriers = PTHREAD_RWLOCK_INITIALIZER;
unsigned depth = 0;

/// Guards the list of gates, and is held throughout a fork.
std::mutex gatesMutex;
ForkGate *firstGate = nullptr;
std::atomic<bool> isForking = false;
thread_local const ForkGate::Entry *innermostEntry = nullptr;

void prepare() {
  // The gates go first, since a call may come to need a barrier.
  ForkGate::beforeFork();
  pthread_rwlock_wrlock(&barriers);
}

void inParent() {
  pthread_rwlock_unlock(&barriers);
  ForkGate::afterFork(/*isChild=*/false);
}

void inChild() {
  // The lock knows its writer by an id that the child's thread does not have.
  barriers = PTHREAD_RWLOCK_INITIALIZER;
  ++depth;
  ForkGate::afterFork(/*isChild=*/true);
}

[[gnu::constructor]] void handleForks() {
  pthread_atfork(prepare, inParent, inChild);
}

} // namespace

ForkBarrier::ForkBarrier() { pthread_rwlock_rdlock(&barriers); }
ForkBarrier::~ForkBarrier() { pthread_rwlock_unlock(&barriers); }

// A thread counts itself in before it looks for a fork, and a fork announces
// itself before it looks at the count. So at least one sees the other.
ForkGate::Entry::Entry(ForkGate &gate)
    : gate(gate), outer(std::exchange(innermostEntry, this)) {
  ++gate.numEntries;
  while (isForking && !isNested()) {
    --gate.numEntries;
    std::scoped_lock untilForked(gatesMutex);
    ++gate.numEntries;
  }
}

ForkGate::Entry::~Entry() {
  innermostEntry = outer;
  if (--gate.numEntries == 0)
    gate.hasOutlastedFork.store(false, std::memory_order_relaxed);
}

int ForkGate::Entry::countFrom(const Entry *innermost, const ForkGate &gate) {
  int count = 0;
  for (const Entry *entry = innermost; entry; entry = entry->outer)
    count += &entry->gate == &gate;
  return count;
}

ForkGate::ForkGate() {
  std::scoped_lock lock(gatesMutex);
  next = std::exchange(firstGate, this);
  if (next)
    next->previous = this;
}

ForkGate::~ForkGate() {
  std::scoped_lock lock(gatesMutex);
  (previous ? previous->next : firstGate) = next;
  if (next)
    next->previous = previous;
}

bool ForkGate::hasOtherThreads() const {
  return numEntries > Entry::countFrom(innermostEntry, *this);
}

void ForkGate::beforeFork() {
  gatesMutex.lock();
  isForking = true;
  auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (ForkGate *gate = firstGate; gate; gate = gate->next) {
    gate->wasBusy = gate->hasOtherThreads();
    while (gate->wasBusy && !gate->hasOutlastedFork &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(kPollPeriod);
      gate->wasBusy = gate->hasOtherThreads();
    }
    gate->hasOutlastedFork = gate->wasBusy;
  }
}

void ForkGate::afterFork(bool isChild) {
  for (ForkGate *gate = firstGate; gate && isChild; gate = gate->next) {
    gate->abandoned |= gate->wasBusy;
    // A lost thread may have counted itself in, only to find the gate closed.
    gate->numEntries = Entry::countFrom(innermostEntry, *gate);
  }
  isForking = false;
  gatesMutex.unlock();
}

bool isProcessForking() { return isForking.load(std::memory_order_relaxed); }

unsigned forkDepth() { return depth; }

} // namespace statelift
