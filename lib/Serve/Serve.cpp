// The server's life. The main thread loads versions, ends idle sessions and
// waits for a signal, while other threads answer requests.

#include "Base/Machine.h"
#include "Serve/GrpcServer.h"
#include "Serve/HttpServer.h"
#include "Serve/Log.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <google/protobuf/stubs/logging.h>
#include <sys/resource.h>

namespace fs = std::filesystem;

namespace statelift::serve {
namespace {

/// SIGTERM and SIGINT. Threads that start later inherit that they are blocked.
class StopSignals {
public:
  StopSignals() {
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  }

  /// Returns whether one has come. A second then ends the process at once.
  bool wait(double seconds) {
    double whole = 0, fraction = std::modf(seconds, &whole);
    timespec time{static_cast<time_t>(whole),
                  static_cast<long>(fraction * 1e9)};
    if (!hasCome && sigtimedwait(&signals, nullptr, &time) > 0) {
      hasCome = true;
      pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    }
    return hasCome;
  }

private:
  sigset_t signals;
  bool hasCome = false;
};

std::string defaultName(const fs::path &model) {
  fs::path path = fs::absolute(model).lexically_normal();
  std::error_code absent;
  bool isFile = fs::is_regular_file(path, absent);
  if (!path.has_filename() || (isFile && path.stem() == "saved_model"))
    path = path.parent_path();
  else if (isFile)
    path = path.stem();
  std::string name = path.filename();
  std::ranges::replace_if(name, std::not_fn(suitsName), '_');
  return name.empty() ? "model" : name;
}

/// Takes all the descriptors that the process may have, and returns how many
/// connections each of the two ports can then hold.
int raiseDescriptorLimit() {
  constexpr rlim_t kKeptForFiles = 256;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(
      (limit.rlim_cur - std::min(kKeptForFiles, limit.rlim_cur / 2)) / 2,
      INT32_MAX));
}

Options withDefaults(Options options) {
  // With more workers than cores, a few slow calls do not hold up quick ones.
  constexpr int kWorkersPerCore = 4, kMinWorkers = 16;
  if (options.name.empty())
    options.name = defaultName(options.model);
  if (options.workers == 0)
    options.workers = std::max(kWorkersPerCore * usableCores(), kMinWorkers);
  options.maxConnections =
      std::min(options.maxConnections, raiseDescriptorLimit());
  return options;
}

void maintainUntilSignal(Service &service, StopSignals &signals) {
  // Idle sessions are freed soon, even if versions are seldom looked for.
  constexpr double kLongestWait = 1;
  double pollSeconds = service.options.pollSeconds;
  Clock::time_point lastPoll = Clock::now();
  while (!signals.wait(std::min(pollSeconds, kLongestWait))) {
    service.sessions.endIdle();
    if (Clock::now() - lastPoll < toDuration(pollSeconds))
      continue;
    service.versions.refresh();
    lastPoll = Clock::now();
  }
}

/// Returns false if a signal came before the model was ready.
bool serveUntilSignal(Service &service, StopSignals &signals) {
  const Options &options = service.options;
  HttpServer rest(service);
  GrpcServer grpc(service);
  Deadline untilSignal(Clock::time_point::max(),
                       [&] { return signals.wait(0); });
  bool isReady = false;
  try {
    service.versions.start();
    std::shared_ptr<Version> first = service.versions.find();
    if (!options.saveState.empty())
      first->shared.checkSaveState(options.saveState);
    isReady = true;
    grpc.reportReady();
    log("serving version ", std::exchange(first, nullptr)->number, " of '",
        options.name, "', with REST on ", rest.listener.address(),
        " and gRPC on ", grpc.listener.address(), ". Try: curl 'http://",
        rest.listener.addressToCall(), "/v1/models/", options.name,
        "/metadata'");
    maintainUntilSignal(service, signals);
  } catch (const Error &) {
    // A signal interrupts the loading of a version.
    if (!signals.wait(0))
      throw;
  }
  rest.stop();
  log("stopping, once the requests in flight are answered");
  return isReady;
}

} // namespace
} // namespace statelift::serve

void stateliftServe(const statelift::serve::Options &given) {
  using namespace statelift::serve;
  StopSignals signals;
  // Protobuf would log a line for each request that has malformed text.
  google::protobuf::SetLogHandler(nullptr);
  Options options = withDefaults(given);
  Service service(options);
  if (serveUntilSignal(service, signals) && !options.saveState.empty())
    service.versions.find()->shared.saveState(options.saveState);
}
