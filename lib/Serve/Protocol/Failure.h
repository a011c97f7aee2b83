// Why a request gets no result, in terms that both protocols can express.
#pragma once

#include "Base/Fail.h"

namespace statelift::serve {

enum class Status : uint8_t {
  Ok,
  BadRequest,
  Forbidden,
  NotFound,
  WrongMethod,
  TooSlow,
  TooLarge,
  UnknownEncoding,
  HeaderTooLarge,
  Internal,
  Unavailable,
  TimedOut,
};
inline constexpr size_t kNumStatuses = static_cast<int>(Status::TimedOut) + 1;

struct StatusCodes {
  const char *name;
  int http;
  int grpc;
};
StatusCodes codesOf(Status status);

class Failure : public Error {
public:
  template <typename... Parts>
  explicit Failure(Status status, const Parts &...parts)
      : Error(text(parts...)), status(status) {}

  Status status;
};

template <typename... Parts>
void refuseUnless(bool condition, Status status, const Parts &...otherwise) {
  if (!condition)
    throw Failure(status, otherwise...);
}

/// Throws Failure unless there is memory for an output's `count` items in an
/// answer. The call has by then changed its state, so it must not be repeated.
void requireMemoryForAnswer(uint64_t count, uint64_t itemBytes);

/// Returns what a client is told of an exception. Its message is `printable`.
Failure toFailure(const std::exception &exception);

/// Returns one line of Unicode, short enough for a gRPC trailer. A message may
/// quote any bytes of a request or of a model.
std::string printable(std::string_view message);

} // namespace statelift::serve
