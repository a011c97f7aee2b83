#include "Text/Utf8.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

namespace statelift {

std::string escapeNonUtf8(llvm::StringRef bytes) {
  std::string escaped;
  for (size_t bad = 0; !llvm::json::isUTF8(bytes, &bad);
       bytes = bytes.drop_front(bad + 1)) {
    escaped += bytes.take_front(bad);
    escaped += "\\x" + llvm::toHex(bytes.substr(bad, 1), /*LowerCase=*/true);
  }
  return escaped += bytes;
}

} // namespace statelift
