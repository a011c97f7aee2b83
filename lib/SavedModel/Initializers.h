// What TensorFlow runs when it loads a model, in parts that can run apart.
#pragma once

#include "IR/Mlir.h"

#include <set>

namespace statelift {

class SavedModel;

/// Tables and variables, by names that serve only to tell them apart.
using StateSet = std::set<std::string>;
/// A table is this and its name.
inline constexpr std::string_view kTableState = "table ";

struct Initializer {
  /// A function that takes only captured objects or, in a TensorFlow 1 model, a
  /// node.
  std::string name;
  /// All that it reads or writes.
  StateSet uses;
  /// What may be wrong if it has not run.
  StateSet writes;
  bool usesSavedVariable = false;
};

/// In the order in which they run. Those that touch no state are left out.
std::vector<Initializer> findInitializers(const SavedModel &model);

/// The state that a signature may use. Throws Error.
StateSet stateUsedBy(const SavedModel &model, StringRef signature);

} // namespace statelift
