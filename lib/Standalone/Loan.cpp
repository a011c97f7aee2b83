// A thread finds its loan in a table, by its id. The system's ways would
// allocate at a thread's first call: a thread_local in a plug-in that dlopen
// has loaded, and a pthread key in a program that already has 32. Static
// thread-local storage would not, but so little of it is spare that a host
// with many plug-ins would fail to load them.

#include "Standalone/Loan.h"

#include <pthread.h>
#include <span>

namespace statelift::standalone {

struct Loan::Seat {
  /// It is zero while the seat is free.
  std::atomic<pthread_t> thread;
  /// Only that thread reads or writes it.
  Loan *innermost;
};

namespace {

constexpr int kHashBits = 12;
/// A thread takes the first free seat of so many in a row. It takes about a
/// thousand calls at once for a row to be full.
constexpr size_t kSeatsPerRow = 16;

constinit std::array<Loan::Seat, (1 << kHashBits) + kSeatsPerRow> seats{};

std::span<Loan::Seat> rowOf(pthread_t thread) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return std::span(seats).subspan(thread * kGoldenRatio >> (64 - kHashBits),
                                  kSeatsPerRow);
}

Loan::Seat *findSeat() {
  pthread_t self = pthread_self();
  for (Loan::Seat &seat : rowOf(self))
    if (seat.thread.load(std::memory_order_relaxed) == self)
      return &seat;
  return nullptr;
}

Loan::Seat *takeSeat() {
  pthread_t self = pthread_self();
  for (Loan::Seat &seat : rowOf(self))
    if (pthread_t none = 0; seat.thread.compare_exchange_strong(none, self))
      return &seat;
  return nullptr;
}

/// The child of a fork has none of the threads that were in a call, and its new
/// threads get their ids.
void freeAllSeats() {
  for (Loan::Seat &seat : seats)
    if (seat.thread != 0)
      seat.thread = 0;
}

} // namespace

void Loan::prepare() {
  [[maybe_unused]] static int once =
      pthread_atfork(nullptr, nullptr, freeAllSeats);
}

Loan::Loan(Heap *heap, exec::ThreadScratch &scratch, SharedResults &shared)
    : heap(heap), scratch(scratch), shared(shared), outer(current()),
      seat(outer ? outer->seat : takeSeat()) {
  if (seat)
    seat->innermost = this;
}

Loan::~Loan() {
  if (outer)
    seat->innermost = outer;
  else if (seat)
    seat->thread.store(0, std::memory_order_release);
}

Loan *Loan::current() {
  Seat *seat = findSeat();
  return seat ? seat->innermost : nullptr;
}

} // namespace statelift::standalone

namespace statelift::exec {

ThreadScratch &ThreadScratch::current() {
  if (standalone::Loan *loan = standalone::Loan::current())
    return loan->scratch;
  thread_local ThreadScratch own;
  return own;
}

} // namespace statelift::exec
