#include "Base/ProcessForks.h"

#include "Base/Watch.h"

#include <pthread.h>

namespace statelift {
namespace {

/// Barriers read-lock it. Unlike a std::shared_mutex, it may be locked again by
/// a thread that has it, even while a fork waits.
pthread_rwlock_t barriers = PTHREAD_RWLOCK_INITIALIZER;
unsigned depth = 0;

void beforeFork() {
  // Models go first, since their calls may come to need a barrier.
  Watch::beforeFork();
  pthread_rwlock_wrlock(&barriers);
}

void inParent() {
  pthread_rwlock_unlock(&barriers);
  Watch::afterFork(/*isChild=*/false);
}

void inChild() {
  // The lock knows its writer by an id that the child's thread does not have.
  barriers = PTHREAD_RWLOCK_INITIALIZER;
  ++depth;
  Watch::afterFork(/*isChild=*/true);
}

[[gnu::constructor]] void handleForks() {
  pthread_atfork(beforeFork, inParent, inChild);
}

} // namespace

ForkBarrier::ForkBarrier() { pthread_rwlock_rdlock(&barriers); }
ForkBarrier::~ForkBarrier() { pthread_rwlock_unlock(&barriers); }

unsigned forkDepth() { return depth; }

} // namespace statelift
