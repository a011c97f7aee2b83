#pragma once

#include "statelift/Visibility.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace statelift {

/// Returns the name in `known` that `given` is probably a misspelling of, or an
/// empty optional if none is close.
STATELIFT_API std::optional<std::string>
nearestChoice(std::string_view given, const std::vector<std::string> &known);

/// Returns the end of an error message about a name that is not in `known`. It
/// suggests the nearest name, if one is close, and lists them all: "did you
/// mean 'x'? The inputs are 'x', 'y'". `plural` is the noun for the list.
STATELIFT_API std::string offerChoices(std::string_view given,
                                       std::vector<std::string> known,
                                       std::string_view plural);

} // namespace statelift
