#include "Exec/ThreadScratch.h"

namespace statelift::exec {

ThreadScratch &ThreadScratch::current() {
  thread_local ThreadScratch own;
  return own;
}

void ThreadScratch::swapWithThisThread() noexcept { kept.swap(current().kept); }

} // namespace statelift::exec
