#include "Engine/Threads.h"

#include <pthread.h>

// Clang's -fopenmp would bring a second pool, so we call libgomp ourselves.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void GOMP_parallel(void (*body)(void *), void *data, unsigned threads,
                   unsigned flags);
int omp_get_thread_num();
int omp_get_num_threads();
int omp_pause_resource_all(int kind);
}
// NOLINTEND(readability-identifier-naming)

namespace statelift::engine {
namespace {

constexpr int kSoftPause = 1;

/// A child would wait for ever for threads that it does not have. So they end
/// before a fork, and each process starts others when it needs them.
[[maybe_unused]] const int kForkHandler = pthread_atfork(
    [] { omp_pause_resource_all(kSoftPause); }, nullptr, nullptr);

} // namespace

void onThreads(int threads, llvm::function_ref<void(int, int)> work) {
  if (threads <= 1)
    return work(0, 1);
  GOMP_parallel(
      [](void *data) {
        (*static_cast<decltype(work) *>(data))(omp_get_thread_num(),
                                               omp_get_num_threads());
      },
      &work, threads, 0);
}

void shareOut(int64_t size, int64_t grain, int threads,
              llvm::function_ref<void(int64_t, int64_t)> work) {
  int64_t grains = llvm::divideCeilSigned(size, grain);
  // All threads take part, since libgomp ends those that a team leaves out.
  onThreads(threads, [&](int index, int count) {
    int64_t begin = grains * index / count * grain;
    int64_t end = std::min(grains * (index + 1) / count * grain, size);
    if (begin < end)
      work(begin, end);
  });
}

} // namespace statelift::engine
