#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <thread>
#include <utility>

namespace statelift::serve {

/// Owns a descriptor, which is negative if there is none.
class Socket {
public:
  explicit Socket(int descriptor = -1) : descriptor(descriptor) {}
  Socket(Socket &&other) noexcept : descriptor(other.release()) {}
  Socket &operator=(Socket other) noexcept {
    std::swap(descriptor, other.descriptor);
    return *this;
  }
  ~Socket();

  int get() const { return descriptor; }
  int release() { return std::exchange(descriptor, -1); }

private:
  int descriptor;
};

/// A TCP port, and the thread that accepts its connections.
class Listener {
public:
  /// Port 0 stands for any that is free. Throws an Error that names `flag`.
  Listener(const std::string &host, uint16_t port, std::string_view flag);

  /// Starts the thread. It passes each connection to `accept`.
  void start(std::function<void(Socket)> accept);
  /// Passes on those that are already waiting, and closes the port.
  void stop();

  /// As in "127.0.0.1:8501" or "[::1]:8501".
  const std::string &address() const { return bound; }
  /// The same, or the loopback address if it listens on all.
  const std::string &addressToCall() const { return callable; }
  bool isLoopback() const { return loopback; }

private:
  Socket socket;
  std::string bound, callable;
  bool loopback = false;
  std::jthread thread;
};

} // namespace statelift::serve
