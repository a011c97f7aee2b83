#pragma once

#include "statelift/Visibility.h"

#include <stdexcept>

namespace statelift {

/// A problem with a model or its inputs, worded for the person who has it.
class STATELIFT_API Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace statelift
