#include "Base/Checks.h"

namespace statelift {

std::string checkFailure(std::string_view message,
                         std::span<const Tensor> witnesses) {
  constexpr std::string_view kPlaceholder = "{}";
  std::string result;
  for (const Tensor &witness : witnesses) {
    std::string_view before = message.substr(0, message.find(kPlaceholder));
    result.append(before).append(
        witness ? toString(witness.get(0), witness.dtype()) : "?");
    message.remove_prefix(
        std::min(message.size(), before.size() + kPlaceholder.size()));
  }
  return result.append(message);
}

} // namespace statelift
