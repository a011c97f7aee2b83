#pragma once

#include "llvm/ADT/StringRef.h"

namespace statelift::fuzz {

/// Decodes a request to the server, runs it on the tests' model `service`, and
/// encodes the answer. The first line is a REST path, whose body follows. With
/// "grpc " ahead of the path, a serialized message follows instead, and with
/// "gzip " ahead of both, it is compressed.
void request(llvm::StringRef input);

} // namespace statelift::fuzz
