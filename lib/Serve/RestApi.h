// The REST API, apart from how HTTP carries it.
#pragma once

#include "Serve/Service.h"

namespace statelift::serve {

struct RestAnswer {
  std::string body;
  std::string_view contentType = "application/json";
  Status status = Status::Ok;
};

/// Returns the most bytes that a request's body may have. Throws Error.
uint64_t maxBodyOf(Service &service, const Route &route);

/// `session` is the header's value. This may overwrite `body`. Throws Error.
RestAnswer answerRest(Service &service, const Route &route,
                      std::optional<std::string_view> session,
                      std::string &body);

RestAnswer answerFailure(const std::exception &exception);

} // namespace statelift::serve
