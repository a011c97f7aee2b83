#include "Serve/HttpSocket.h"

#include "llvm/Support/Errno.h"

#include <array>
#include <poll.h>
#include <sys/socket.h>

namespace statelift::serve {

void HttpSocket::enter(Phase next, Clock::time_point end) {
  std::scoped_lock lock(mutex);
  phase = next;
  deadline = end;
}

size_t HttpSocket::receive(void *data, size_t size) {
  return std::max<ssize_t>(
      llvm::sys::RetryAfterSignal(-1, recv, socket.get(), data, size, 0), 0);
}

size_t HttpSocket::send(std::span<iovec> pieces) {
  msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return std::max<ssize_t>(llvm::sys::RetryAfterSignal(-1, sendmsg,
                                                       socket.get(), &message,
                                                       MSG_NOSIGNAL),
                           0);
}

void HttpSocket::linger() {
  constexpr std::chrono::seconds kLongest{5};
  Clock::time_point end = Clock::now() + kLongest;
  enter(Phase::Idle, end);
  shutdown(socket.get(), SHUT_WR);
  std::array<char, 1 << 16> discarded;
  while (Clock::now() < end)
    if (receive(discarded.data(), discarded.size()) == 0)
      return;
}

bool HttpSocket::hasClientLeft() {
  pollfd state{socket.get(), POLLRDHUP};
  // Our own interruption looks the same.
  return poll(&state, 1, 0) > 0 && !wasInterrupted();
}

bool HttpSocket::wasInterrupted() {
  std::scoped_lock lock(mutex);
  return interrupted;
}

void HttpSocket::interruptIfOverdue(Clock::time_point now,
                                    bool evenIfOnlyIdle) {
  std::scoped_lock lock(mutex);
  if (now < deadline && !(evenIfOnlyIdle && phase == Phase::Idle))
    return;
  interrupted = true;
  // A request that came too slowly can still be told so.
  shutdown(socket.get(), phase == Phase::Writing ? SHUT_RDWR : SHUT_RD);
}

} // namespace statelift::serve
