#include "Formats/Json.h"

#include "Base/Limits.h"

namespace statelift {

std::optional<llvm::json::Value> parseJson(llvm::StringRef source) {
  // LLVM's parser recurses without a bound.
  int64_t depth = 0;
  bool isQuoted = false;
  for (size_t i = 0; i < source.size() && depth <= kMaxNesting; ++i) {
    char c = source[i];
    i += c == '\\';
    isQuoted ^= c == '"';
    if (!isQuoted)
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  if (depth > kMaxNesting)
    return std::nullopt;
  return llvm::expectedToOptional(llvm::json::parse(source));
}

} // namespace statelift
