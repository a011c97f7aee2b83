#pragma once

#include "SavedModel/SavedFunctions.h"

#include <set>

namespace statelift {

/// Does the work of Signature::chooseTrace. Throws Error if no trace fits.
const SavedTrace &chooseTrace(const SavedFunction &function,
                              NamedTensors &values,
                              const std::set<std::string> &literals);

} // namespace statelift
