// The code that TensorFlow runs when it loads a model, divided into parts that
// can run separately.
#pragma once

#include "IR/Mlir.h"

#include <set>

namespace statelift {

class SavedModel;

/// A set of tables and variables. The names serve only as identifiers.
using StateSet = std::set<std::string>;
/// A table's identifier is this prefix followed by its name.
inline constexpr std::string_view kTableState = "table ";

struct Initializer {
  /// The name of a function whose only arguments are captured objects or, in a
  /// TensorFlow 1 model, of a node.
  std::string name;
  /// The state that it reads or writes.
  StateSet uses;
  /// The state that it may write, which is invalid until it has run.
  StateSet writes;
  bool usesSavedVariable = false;
};

/// Returns the initializers in the order in which they run. Those that touch no
/// state are left out.
std::vector<Initializer> findInitializers(const SavedModel &model);

/// The state that a signature may use. Throws Error.
StateSet stateUsedBy(const SavedModel &model, StringRef signature);

} // namespace statelift
