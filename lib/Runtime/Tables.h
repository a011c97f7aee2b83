#pragma once

#include "Runtime/Datum.h"

namespace statelift {

/// A model's lookup tables.
class Tables {};

} // namespace statelift
