#include "Serve/Protocol/Failure.h"

#include "Base/Memory.h"
#include "Text/Utf8.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <array>

namespace statelift::serve {
namespace {

Status statusOf(ErrorKind kind) {
  switch (kind) {
  case ErrorKind::DamagedFile:
    return Status::Internal;
  case ErrorKind::OutOfMemory:
    return Status::Unavailable;
  case ErrorKind::Cancelled:
    return Status::TimedOut;
  default:
    return Status::BadRequest;
  }
}

} // namespace

StatusCodes codesOf(Status status) {
  constexpr std::array<StatusCodes, kNumStatuses> kCodes{
      {{"ok", 200, 0},
       {"bad_request", 400, 3},
       {"forbidden", 403, 7},
       {"not_found", 404, 5},
       {"wrong_method", 405, 12},
       {"too_slow", 408, 4},
       {"too_large", 413, 8},
       {"unknown_encoding", 415, 3},
       {"header_too_large", 431, 8},
       {"internal", 500, 13},
       {"unavailable", 503, 14},
       {"timed_out", 503, 4}}};
  return kCodes[static_cast<size_t>(status)];
}

void requireMemoryForAnswer(uint64_t count, uint64_t itemBytes) {
  refuseUnless(hasMemoryFor(llvm::SaturatingMultiply(count, itemBytes)),
               Status::Internal,
               "the signature ran, but there is no memory for an answer of ",
               count, " values; send a smaller batch");
}

Failure toFailure(const std::exception &exception) {
  if (const auto *failure = dynamic_cast<const Failure *>(&exception))
    return Failure(failure->status, printable(failure->what()));
  Error error = toError(exception);
  Status status = statusOf(error.kind());
  if (status == Status::TimedOut)
    return Failure(status, "the request ran out of time, or its client closed "
                           "the connection, and the state is as "
                           "it was; the server's limit is its --timeout");
  if (status == Status::BadRequest && !dynamic_cast<const Error *>(&exception))
    status = Status::Internal;
  return Failure(status, printable(error.what()));
}

std::string printable(std::string_view message) {
  // gRPC's clients take 8 KiB of trailers, and a byte may become five there.
  constexpr size_t kMaxBytes = 1500;
  std::string line;
  for (char byte : message.substr(0, kMaxBytes)) {
    if (byte == '\n')
      line += "; ";
    else if (isControl(byte))
      line += "\\x" + llvm::utohexstr(byte, /*LowerCase=*/true, /*Width=*/2);
    else
      line += byte;
  }
  return escapeNonUtf8(line) + (message.size() > kMaxBytes ? "..." : "");
}

} // namespace statelift::serve
