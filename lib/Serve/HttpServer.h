#pragma once

#include "Serve/HttpSocket.h"
#include "Serve/Service.h"
#include "Serve/Threads.h"

#include <deque>
#include <set>

namespace statelift::serve {

/// The REST API's port, with a thread for each connection.
class HttpServer {
public:
  /// Throws Error if it cannot listen.
  explicit HttpServer(Service &service);
  /// Waits for the requests in flight.
  ~HttpServer();

  /// Takes no more requests, and does not wait for those in flight.
  void stop();

  Listener listener;

private:
  void accept(Socket socket);
  void serve(HttpSocket &socket);
  void interruptOverdue();

  Service &service;
  std::atomic<bool> isStopping = false;
  Threads threads;
  std::mutex mutex;
  std::set<HttpSocket *> open;
  /// The latest connections to be refused stay open for their clients to read.
  std::deque<std::shared_ptr<HttpSocket>> refused;
  std::jthread watchdog;
};

} // namespace statelift::serve
