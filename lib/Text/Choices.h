#pragma once

#include "statelift/Visibility.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace statelift {

/// The one of `known` that `given` is likely to be a slip for.
STATELIFT_API std::optional<std::string>
nearestChoice(std::string_view given, const std::vector<std::string> &known);

/// The end of a message about a name that is none of `known`: the nearest, if
/// one is near, and then a list, as in "did you mean 'x'? The inputs are 'x',
/// 'y'". `plural` says what the names are of.
STATELIFT_API std::string offerChoices(std::string_view given,
                                       std::vector<std::string> known,
                                       std::string_view plural);

} // namespace statelift
