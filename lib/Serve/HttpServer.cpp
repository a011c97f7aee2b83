#include "Serve/HttpServer.h"

#include "Serve/HttpExchange.h"
#include "llvm/ADT/ScopeExit.h"

namespace statelift::serve {
namespace {

constexpr std::chrono::milliseconds kWatchPeriod{100};
constexpr size_t kMaxRefusedKept = 32;

} // namespace

HttpServer::HttpServer(Service &service)
    : listener(service.options.host, service.options.port, "--port"),
      service(service), threads(service.options.maxConnections),
      watchdog([this](const std::stop_token &stop) {
        for (; !stop.stop_requested();
             std::this_thread::sleep_for(kWatchPeriod))
          interruptOverdue();
      }) {
  listener.start([this](Socket socket) { accept(std::move(socket)); });
}

HttpServer::~HttpServer() {
  stop();
  threads.waitForAll();
}

void HttpServer::stop() {
  listener.stop();
  isStopping = true;
}

void HttpServer::accept(Socket socket) {
  auto connection = std::make_shared<HttpSocket>(std::move(socket));
  if (threads.tryToStart([this, connection] { serve(*connection); }))
    return;
  service.metrics.record(Api::Rest, Method::Unknown, Status::Unavailable, {});
  // A new socket's buffer has room for this, so the write does not block.
  std::string answer = refusalText(
      Failure(Status::Unavailable, "the server is at its --max-connections of ",
              service.options.maxConnections,
              ", or the system's limit on threads; try again later"));
  iovec whole{answer.data(), answer.size()};
  connection->send({&whole, 1});
  refused.push_back(std::move(connection));
  if (refused.size() > kMaxRefusedKept)
    refused.pop_front();
}

void HttpServer::serve(HttpSocket &socket) {
  llvm::scope_exit forget([&] {
    std::scoped_lock lock(mutex);
    open.erase(&socket);
  });
  {
    std::scoped_lock lock(mutex);
    open.insert(&socket);
  }
  answerRequests(socket, service, listener.isLoopback(), isStopping);
}

void HttpServer::interruptOverdue() {
  std::scoped_lock lock(mutex);
  Clock::time_point now = Clock::now();
  for (HttpSocket *socket : open)
    socket->interruptIfOverdue(now, /*evenIfOnlyIdle=*/isStopping);
}

} // namespace statelift::serve
