// The signatures of TensorFlow's ops, from a table that
// scripts/generate_op_table.py writes.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Attributes.h"

namespace statelift::tf {

/// One named input or output, which may stand for several tensors.
struct Port {
  StringRef name;
  /// An element type in MLIR's syntax, or the attribute that gives one or a
  /// list of them.
  StringRef type;
  /// The attribute that says how many tensors there are, if any does.
  StringRef count;
  bool typeIsAttribute;
};

struct OpSignature {
  SmallVector<Port> inputs;
  SmallVector<Port> outputs;
  /// Each attribute's name, with its default in MLIR's syntax, or with an empty
  /// string if it has none.
  SmallVector<std::pair<StringRef, StringRef>> attributes;
  bool stateful;

  bool hasAttribute(StringRef attribute) const;
  /// Whether some input is declared as a handle to a resource.
  bool takesResources() const;
  /// Returns the default of an attribute, or null if it has none.
  Attribute defaultOf(MLIRContext *context, StringRef attribute) const;
};

/// Returns the signature of the op that TensorFlow knows by `name`, or null.
const OpSignature *lookupOp(StringRef name);

/// The kind of lookup table that an op creates.
struct TableKind {
  /// Each run of the op creates a new table, which has no name.
  bool isAnonymous;
  bool isMutable;
  /// The table is open-addressed, with reserved keys for its unused buckets.
  bool isDense;
  /// Each value is a vector, and not a scalar.
  bool holdsVectors;
};

/// Returns an empty optional unless the op called `name` creates a table.
std::optional<TableKind> tableMadeBy(StringRef name);

/// TensorFlow reserves this name for variables that are never shared.
inline constexpr StringLiteral kAnonymousName =
    "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

} // namespace statelift::tf
