#include "Standalone/Loan.h"

#include <pthread.h>

namespace statelift::standalone {
namespace {

/// A thread_local would not do: in a plug-in that has been loaded by dlopen,
/// each thread's first use of one allocates.
class LoanOfThread {
public:
  static LoanOfThread &instance() {
    static LoanOfThread only;
    return only;
  }

  Loan *get() const {
    return hasKey ? static_cast<Loan *>(pthread_getspecific(key)) : nullptr;
  }

  void set(Loan *loan) const {
    if (hasKey)
      pthread_setspecific(key, loan);
  }

private:
  LoanOfThread() : hasKey(pthread_key_create(&key, nullptr) == 0) {}
  ~LoanOfThread() {
    if (hasKey.exchange(false))
      pthread_key_delete(key);
  }

  pthread_key_t key{};
  /// Without one, calls still work, but allocate.
  std::atomic<bool> hasKey;
};

} // namespace

Loan::Loan(Heap *heap, exec::ThreadScratch &scratch, SharedResults &shared)
    : heap(heap), scratch(scratch), shared(shared), outer(current()) {
  LoanOfThread::instance().set(this);
}

Loan::~Loan() { LoanOfThread::instance().set(outer); }

Loan *Loan::current() { return LoanOfThread::instance().get(); }

} // namespace statelift::standalone

namespace statelift::exec {

ThreadScratch &ThreadScratch::current() {
  if (standalone::Loan *loan = standalone::Loan::current())
    return loan->scratch;
  thread_local ThreadScratch own;
  return own;
}

} // namespace statelift::exec
