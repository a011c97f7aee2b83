#pragma once

#include "Dialect/TF/OpTable.h"
#include "SavedModel/Graph/Graph.h"
#include "mlir/IR/Builders.h"

namespace statelift {

/// Makes the tf op for a node. Its results get their dtypes and no shapes: the
/// lowering works those out. An op that TensorFlow's registry lacks gets one
/// opaque result. Throws Error.
Operation *importNode(OpBuilder &builder, Location loc, const proto::Node &node,
                      ValueRange operands);

/// Whether the node names a gradient that replaces its op's own.
bool hasCustomGradient(const proto::Node &node);

/// The dialect has one op for each kind of control flow, where TensorFlow has a
/// stateful and a stateless one, and for some a twin for XLA. Returns that op,
/// or "" for any other `op`.
StringRef statefulFormOf(StringRef op);

struct NodeOutput {
  /// The name by which a function's edges refer to this output.
  StringRef port;
  unsigned indexInPort;
  Type type;
};

/// Returns the node's outputs, as TensorFlow's registry declares them. Throws
/// Error.
SmallVector<NodeOutput> outputsOf(MLIRContext *context,
                                  const proto::Node &node);

} // namespace statelift
