#pragma once

#include "Base/Pool.h"
#include "Exec/ThreadScratch.h"

namespace statelift::serve {

/// Lends this thread the kernels' scratch memory, for as long as it lives. That
/// can be megabytes, which each connection's thread would otherwise keep.
class ScratchLoan {
public:
  explicit ScratchLoan(Pool<exec::ThreadScratch> &pool) : lease(pool) {
    lease->swapWithThisThread();
  }
  ~ScratchLoan() { lease->swapWithThisThread(); }

private:
  Pool<exec::ThreadScratch>::Lease lease;
};

} // namespace statelift::serve
