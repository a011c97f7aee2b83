#pragma once

#include "Exec/ThreadScratch.h"
#include "Standalone/Heap.h"

namespace statelift::standalone {

class SharedResults;

/// What a handle lends to the thread that calls it, for as long as this lives.
class Loan {
public:
  struct Seat;

  /// Must come before the first loan. It may allocate and lock.
  static void prepare();

  Loan(Heap *heap, exec::ThreadScratch &scratch, SharedResults &shared);
  Loan(const Loan &) = delete;
  ~Loan();

  /// Returns the calling thread's innermost loan, or null.
  static Loan *current();

  /// Where `new` allocates. If it is null, that is by malloc.
  Heap *heap;
  exec::ThreadScratch &scratch;
  SharedResults &shared;

private:
  Loan *outer;
  /// Without one, the thread has no loan: its call works, but allocates.
  Seat *seat;
};

} // namespace statelift::standalone
