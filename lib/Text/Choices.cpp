#include "Text/Choices.h"

#include "Text/Llvm.h"
#include "llvm/ADT/StringRef.h"

namespace statelift {
namespace {

constexpr size_t kMaxListed = 20;
/// The distance of two names takes the product of their lengths to find.
constexpr size_t kMaxComparedLength = 256;
constexpr size_t kMaxSlips = 8;

/// Smaller for nearer names, and above `most` for all that are further than
/// that. Two letters swapped count as a single slip, as does one name within
/// the other.
size_t countSlips(llvm::StringRef given, llvm::StringRef known, size_t most) {
  given = given.take_back(kMaxComparedLength);
  known = known.take_back(kMaxComparedLength);
  size_t edits = given.edit_distance_insensitive(
      known, /*AllowReplacements=*/true, most + 1);
  bool isSwap = edits == 2 && std::ranges::is_permutation(given, known);
  bool isPart =
      std::min(given.size(), known.size()) >= 3 &&
      (known.contains_insensitive(given) || given.contains_insensitive(known));
  return isSwap || isPart ? std::min<size_t>(edits, 1) : edits;
}

} // namespace

std::optional<std::string>
nearestChoice(std::string_view given, const std::vector<std::string> &known) {
  size_t most = std::min((given.size() + 2) / 3, kMaxSlips);
  // Of names that are as near, the one that is most like it in length wins.
  std::pair<size_t, int64_t> least(most + 1, 0);
  std::optional<std::string> nearest;
  for (const std::string &name : known) {
    std::pair distance(countSlips(given, name, most),
                       std::abs(std::ssize(name) - std::ssize(given)));
    if (distance < least && distance.first < name.size()) {
      least = distance;
      nearest = name;
    }
  }
  return nearest;
}

std::string offerChoices(std::string_view given, std::vector<std::string> known,
                         std::string_view plural) {
  if (known.empty())
    return text("there are no ", plural);
  std::optional<std::string> nearest = nearestChoice(given, known);
  std::string start =
      nearest ? text("did you mean '", *nearest, "'? The ") : "the ";
  size_t unlisted = known.size() - std::min(known.size(), kMaxListed);
  known.resize(known.size() - unlisted);
  return text(start, plural, " are ", quotedList(known),
              unlisted ? text(" and ", unlisted, " more") : "");
}

} // namespace statelift
