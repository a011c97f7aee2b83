#pragma once

#include "Serve/Deadline.h"
#include "Serve/Listener.h"

#include <mutex>
#include <span>
#include <sys/uio.h>

namespace statelift::serve {

/// A connection whose thread blocks in plain reads and writes, so that a
/// request costs two system calls. Another thread enforces the time limits, by
/// shutting the socket down.
class HttpSocket {
public:
  enum class Phase : uint8_t { Idle, Reading, Working, Writing };

  explicit HttpSocket(Socket socket) : socket(std::move(socket)) {}

  void enter(Phase next, Clock::time_point end = Clock::time_point::max());
  /// Both return 0 if the connection has ended.
  size_t receive(void *data, size_t size);
  size_t send(std::span<iovec> pieces);
  /// Discards what the client still sends, for a short while. To close a socket
  /// with unread data resets it, and the client would lose the answer.
  void linger();

  bool hasClientLeft();
  bool wasInterrupted();
  /// Any thread may call this. It ends a read or a write that is overdue, and
  /// optionally the wait for another request.
  void interruptIfOverdue(Clock::time_point now, bool evenIfOnlyIdle);

private:
  Socket socket;
  std::mutex mutex;
  Phase phase = Phase::Working;
  Clock::time_point deadline = Clock::time_point::max();
  bool interrupted = false;
};

} // namespace statelift::serve
