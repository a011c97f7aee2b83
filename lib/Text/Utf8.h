#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace statelift {

/// Returns `bytes`, with each byte that is not part of a UTF-8 character
/// written as \xNN. A model's names may be any bytes, but JSON and Graphviz
/// accept only Unicode.
std::string escapeNonUtf8(llvm::StringRef bytes);

inline bool startsCharacter(char byte) { return (byte & 0xC0) != 0x80; }
inline bool isControl(char byte) { return (byte & 0xE0) == 0 || byte == 0x7F; }

} // namespace statelift
