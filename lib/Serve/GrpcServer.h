#pragma once

#include "Serve/Listener.h"
#include "Serve/Service.h"

namespace statelift::serve {

/// The gRPC API's port, with a thread for each call. Only this class's source
/// compiles gRPC's headers.
class GrpcServer {
public:
  /// Throws Error if it cannot listen.
  explicit GrpcServer(Service &service);
  /// Takes no more requests, and waits for those in flight.
  ~GrpcServer();

  /// Makes the standard health service answer SERVING.
  void reportReady();

  Listener listener;

private:
  class Implementation;
  std::unique_ptr<Implementation> self;
};

} // namespace statelift::serve
