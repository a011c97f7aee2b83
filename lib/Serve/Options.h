// What the command passes to the server, which is a library of its own so that
// no other command loads gRPC.
#pragma once

#include "statelift/LoadOptions.h"
#include "statelift/Visibility.h"

namespace statelift::serve {

/// The flags of `statelift serve`. docs/serving.md explains them.
struct Options {
  std::string model;
  LoadOptions loading;
  /// If empty, the name of the model's folder.
  std::string name;
  std::string host = "127.0.0.1";
  uint16_t port = 8501;
  uint16_t grpcPort = 8500;
  std::vector<std::string> allowedHosts;
  std::string replica;
  std::string loadState, saveState;

  /// Zero stands for a number that suits the machine.
  int workers = 0;
  int maxQueue = 4096;
  int maxConnections = 10'000;
  int maxSessions = 100'000;
  int maxBodyMegabytes = 128;
  double timeoutSeconds = 60;
  double sessionTimeoutSeconds = 1800;
  double pollSeconds = 1;

  uint64_t maxBodyBytes() const {
    return static_cast<uint64_t>(maxBodyMegabytes) << 20;
  }
};

/// Whether a model's or a replica's name may have the character. These need no
/// escape in a URL, a header, a shell or a metric.
inline bool suitsName(char character) {
  return (character >= '0' && character <= '9') ||
         (character >= 'a' && character <= 'z') ||
         (character >= 'A' && character <= 'Z') || character == '.' ||
         character == '_' || character == '-';
}

} // namespace statelift::serve

/// Serves until SIGTERM or SIGINT. The process must have no other thread yet.
/// Throws Error if it cannot start, or cannot save the state.
extern "C" STATELIFT_API void
stateliftServe(const statelift::serve::Options &options);
