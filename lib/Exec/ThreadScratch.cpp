#include "Exec/ThreadScratch.h"

namespace statelift::exec {

ThreadScratch &ThreadScratch::current() {
  thread_local ThreadScratch own;
  return own;
}

} // namespace statelift::exec
