// HTTP/1.1 on one connection. Only this file's source compiles Boost.Beast.
#pragma once

#include "Serve/HttpSocket.h"
#include "Serve/Service.h"

namespace statelift::serve {

/// Answers the connection's requests, one after another, until it ends or
/// `isStopping` is set. A server on loopback also checks each Host header.
void answerRequests(HttpSocket &socket, Service &service, bool isLoopback,
                    const std::atomic<bool> &isStopping);

/// Returns the whole of an answer that ends its connection.
std::string refusalText(const Failure &failure);

} // namespace statelift::serve
