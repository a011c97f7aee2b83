#include "Serve/Listener.h"

#include "Base/Fail.h"

#include <array>
#include <cstring>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

namespace statelift::serve {
namespace {

/// How often the thread looks whether it should stop.
constexpr int kPollMilliseconds = 50;

void enable(const Socket &socket, int level, int option) {
  int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof(on));
}

/// Returns false if the process has run out of descriptors or memory.
bool acceptWaiting(const Socket &port,
                   const std::function<void(Socket)> &accept) {
  for (int count = 0; count < SOMAXCONN; ++count) {
    Socket connection(accept4(port.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (connection.get() < 0)
      return errno == EAGAIN || errno == ECONNABORTED;
    enable(connection, IPPROTO_TCP, TCP_NODELAY);
    try {
      accept(std::move(connection));
    } catch (const std::exception &) {
      return false;
    }
  }
  return true;
}

} // namespace

Socket::~Socket() {
  if (descriptor >= 0)
    close(descriptor);
}

Listener::Listener(const std::string &host, uint16_t port,
                   std::string_view flag) {
  addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo *found = nullptr;
  if (int error = getaddrinfo(host.c_str(), text(port).c_str(), &hints, &found))
    fail("cannot listen on '", host, "': ", gai_strerror(error),
         "; give --host an address of this machine");
  std::unique_ptr<addrinfo, void (*)(addrinfo *)> owner(found, freeaddrinfo);
  socket = Socket(::socket(found->ai_family,
                           SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  enable(socket, SOL_SOCKET, SO_REUSEADDR);
  if (bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0)
    fail("cannot listen on port ", port, " of ", host, ": ",
         std::strerror(errno), "; choose another ",
         errno == EADDRNOTAVAIL ? "--host" : flag);

  getsockname(socket.get(), found->ai_addr, &found->ai_addrlen);
  std::array<char, NI_MAXHOST> number{};
  std::array<char, NI_MAXSERV> service{};
  getnameinfo(found->ai_addr, found->ai_addrlen, number.data(), number.size(),
              service.data(), service.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  std::string ip = found->ai_family == AF_INET6 ? text("[", number.data(), "]")
                                                : number.data();
  loopback = ip.starts_with("127.") || ip == "[::1]";
  bound = text(ip, ":", service.data());
  callable = text(ip == "0.0.0.0" ? "127.0.0.1"
                  : ip == "[::]"  ? "[::1]"
                                  : ip,
                  ":", service.data());
}

void Listener::start(std::function<void(Socket)> accept) {
  thread = std::jthread(
      [this, accept = std::move(accept)](const std::stop_token &stop) {
        for (bool isLast = false; !isLast;) {
          pollfd waiting{socket.get(), POLLIN};
          isLast = stop.stop_requested();
          poll(&waiting, 1, isLast ? 0 : kPollMilliseconds);
          if (!acceptWaiting(socket, accept))
            poll(nullptr, 0, kPollMilliseconds);
        }
      });
}

void Listener::stop() {
  thread = {};
  socket = Socket();
}

} // namespace statelift::serve
