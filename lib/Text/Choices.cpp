#include "Text/Choices.h"

#include "Text/Llvm.h"
#include "llvm/ADT/StringRef.h"

namespace statelift {
namespace {

constexpr size_t kMaxListed = 20;
/// Comparing two names takes time in proportion to the product of their
/// lengths, so only their ends are compared.
constexpr size_t kMaxComparedLength = 256;
constexpr size_t kMaxEditDistance = 8;

/// Returns the edit distance between two names, or some number above `most` if
/// it is greater than that. Two swapped letters count as one edit, and so does
/// one name being a part of the other.
size_t editDistance(llvm::StringRef given, llvm::StringRef known, size_t most) {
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
  size_t most = std::min((given.size() + 2) / 3, kMaxEditDistance);
  // Among names at the same distance, the one closest in length wins.
  std::pair<size_t, int64_t> least(most + 1, 0);
  std::optional<std::string> nearest;
  for (const std::string &name : known) {
    std::pair distance(editDistance(given, name, most),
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
