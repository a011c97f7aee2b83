// One mutex guards all the bookkeeping of a call, and kernels run outside it.
// The calling thread can do everything alone. It asks the pool for help only
// when it is about to run something slow while other work is ready, since
// waking a thread costs more than most host ops do.

#include "Host/Executor.h"

#include "Base/Memory.h"
#include "Base/ProcessForks.h"
#include "Host/Activation.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ThreadPool.h"

#include <condition_variable>
#include <random>
#include <thread>

namespace statelift::executor {
namespace {

constexpr auto kSlow = std::chrono::microseconds(20);
constexpr auto kWakefulTime = std::chrono::microseconds(500);
/// Only the caller notices a cancellation, and it needs the mutex for that. So
/// a helper hands back work that takes this many steps with no kernel among
/// them.
constexpr int kMaxHelperSteps = 4096;

bool isSlowKernel(Task task) {
  const Node &node = task.activation->graph.nodes[task.node];
  return node.kind == Node::Kind::Kernel && node.isSlow;
}

/// Why a run ends early.
struct Failure {
  [[noreturn]] void raise() const {
    if (!node)
      std::rethrow_exception(exception);
    try {
      std::rethrow_exception(exception);
    } catch (const std::exception &thrown) {
      Error error = toError(thrown);
      if (node->isCluster)
        throw error;
      // A host op's inputs come from the model's own code.
      fail(error.kind() == ErrorKind::BadInput ? ErrorKind::FailedCheck
                                               : error.kind(),
           node->name, " (", node->op, "): ", error.what());
    }
  }

  std::exception_ptr exception;
  /// Cancelled and Restart have no node. Their position is empty, and so comes
  /// before that of every op.
  const Node *node = nullptr;
  SmallVector<int64_t> position;
};

class Run : public Caller, public std::enable_shared_from_this<Run> {
public:
  Run(Call &call, const Options &options, int kernelThreads)
      : call(call), options(options), kernelThreads(kernelThreads) {
    if (options.shuffle)
      shuffle.emplace(*options.shuffle);
  }

  Data finish(const Graph &graph, Data arguments) {
    Lock lock(mutex);
    results.resize(graph.numResults);
    Activation root(graph, {}, *this, ready);
    for (auto [index, argument] : llvm::enumerate(arguments))
      root.feed(index, std::move(argument));
    for (work(lock); numRunning > 0 || !ready.empty(); work(lock)) {
      isCallerIdle = true;
      changed.wait_for(lock, CancellationToken::kPeriod,
                       [&] { return !isCallerIdle || numRunning == 0; });
      isCallerIdle = false;
    }
    // A late helper may be the last owner of the run, so the failure is moved
    // out of it, and is destroyed on this thread.
    if (std::optional<Failure> first = std::exchange(failure, std::nullopt))
      first->raise();
    return std::move(results);
  }

  void receive(const Activation &, unsigned result, Datum value) final {
    results[result] = std::move(value);
  }
  void wake() final {}

private:
  using Lock = std::unique_lock<std::mutex>;

  /// Runs tasks until none is ready, and none is likely to be ready soon.
  void work(Lock &lock) {
    do {
      // With nothing running, the call may be over. A helper that is late must
      // not touch it then.
      if (numRunning > 0)
        noticeCancellation();
      runReady(lock);
    } while (numRunningSlow > 0 && staysAwakeForWork(lock));
    if (numRunning == 0)
      ++numNudges;
  }

  /// Spins for a while, and returns whether there may be new work. The stages
  /// of a loop hand work over more often than a sleeping thread can be woken.
  bool staysAwakeForWork(Lock &lock) {
    unsigned seen = numNudges;
    ++numAwake;
    lock.unlock();
    for (Clock::time_point end = Clock::now() + kWakefulTime;
         numNudges == seen && Clock::now() < end;)
      std::this_thread::yield();
    lock.lock();
    --numAwake;
    return numNudges != seen;
  }

  void runReady(Lock &lock) {
    bool isHelper = std::this_thread::get_id() != callingThread;
    for (int steps = 0; !ready.empty() && steps < kMaxHelperSteps;) {
      if (shuffle)
        std::swap(ready.front(), ready[(*shuffle)() % ready.size()]);
      Task task = ready.front();
      auto [activation, index] = task;
      const Node &node = activation->graph.nodes[index];
      if (isHelper && node.endsCall)
        return;
      ready.pop_front();
      if (!comesBeforeFailure(task))
        continue;
      steps = isHelper && node.kind != Node::Kind::Kernel ? steps + 1 : 0;
      if (node.kind == Node::Kind::While)
        noticeCancellation();
      try {
        if (node.kind == Node::Kind::Kernel)
          activation->finish(index, runKernel(*activation, index, lock));
        else
          activation->step(index);
      } catch (const Cancelled &) {
        failure = {std::current_exception()};
      } catch (const Restart &) {
        failure = {std::current_exception()};
      } catch (const std::exception &) {
        if (comesBeforeFailure(task))
          failure = {std::current_exception(), &node, task.position()};
      }
    }
  }

  void noticeCancellation() {
    if (call.cancellation.isCancelled())
      failure = {std::make_exception_ptr(Cancelled())};
  }

  /// Earlier ops still run after a failure, so that which error a call ends
  /// with does not depend on timing.
  bool comesBeforeFailure(Task task) const {
    return !failure || task.position() < failure->position;
  }

  Data runKernel(Activation &activation, unsigned index, Lock &lock) {
    const Node &node = activation.graph.nodes[index];
    bool isSlow = node.isSlow;
    if (!ready.empty() && (isSlow || shuffle))
      askForHelp();
    // Ops that overlap have a thread each. Results do not depend on threads.
    bool isAlone =
        isSlow && numRunningSlow == 0 && llvm::none_of(ready, isSlowKernel);
    ++numRunning;
    numRunningSlow += isSlow;
    auto relock = llvm::scope_exit([&] {
      lock.lock();
      --numRunning;
      numRunningSlow -= isSlow;
    });
    Data inputs = activation.takeInputs(index);
    lock.unlock();

    host::KernelCall kernelCall(inputs, call, isAlone ? kernelThreads : 1);
    Clock::time_point start = Clock::now();
    Data outputs = node.kernel(kernelCall);
    Clock::time_point end = Clock::now();
    node.isSlow.store(end - start > kSlow, std::memory_order_relaxed);
    if (options.trace)
      options.trace->add(node.op, node.name, activation.place.trip, start, end);
    if (options.profile && !node.isCluster)
      options.profile->entry(node.name, node.op).add(end - start);
    return outputs;
  }

  void askForHelp() {
    if (numAwake > 0) {
      ++numNudges;
      return;
    }
    if (std::exchange(isCallerIdle, false))
      return changed.notify_one();
    if (numHelpers + 1 >= options.threads)
      return;
    ++numHelpers;
    ofThisProcess<llvm::DefaultThreadPool>().async(
        [run = shared_from_this()] { run->help(); });
  }

  void help() {
    Lock lock(mutex);
    work(lock);
    --numHelpers;
    changed.notify_one();
  }

  Call &call;
  const Options &options;
  int kernelThreads;
  std::thread::id callingThread = std::this_thread::get_id();

  std::mutex mutex;
  std::condition_variable changed;
  ReadyQueue ready;
  std::optional<std::minstd_rand> shuffle;
  int numRunning = 0;
  int numRunningSlow = 0;
  int numHelpers = 0;
  /// The idle threads that watch `numNudges`.
  int numAwake = 0;
  std::atomic<unsigned> numNudges = 0;
  bool isCallerIdle = false;
  std::optional<Failure> failure;
  Data results;
};

} // namespace

Data run(const Graph &graph, Data arguments, Call &call, const Options &options,
         int kernelThreads) {
  return std::make_shared<Run>(call, options, kernelThreads)
      ->finish(graph, std::move(arguments));
}

} // namespace statelift::executor
