// Turns MLIR's diagnostics into errors that name the model's nodes.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Diagnostics.h"
#include "statelift/Error.h"

namespace statelift {

/// Returns the location of a graph node. `function` is empty for the main
/// graph.
Location nodeLocation(MLIRContext *context, StringRef node, StringRef function);

/// Describes a location as "node 'dense/MatMul' in 'step'" or "file.mlir:3:8".
/// Returns an empty string for an unknown one.
std::string describe(Location loc);

/// Collects the errors that are reported to the context during its lifetime,
/// with their notes.
class DiagnosticCapture {
public:
  explicit DiagnosticCapture(MLIRContext *context);

  /// If `result` is a failure, throws the gathered errors as one of this
  /// `kind`.
  void check(LogicalResult result, ErrorKind kind = ErrorKind::BadInput) const;

private:
  std::string messages;
  ScopedDiagnosticHandler handler;
};

} // namespace statelift
