// From MLIR's diagnostics to errors that name the model's nodes.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Diagnostics.h"
#include "statelift/Error.h"

namespace statelift {

/// The location of a graph node. `function` is empty in the main graph.
Location nodeLocation(MLIRContext *context, StringRef node, StringRef function);

/// "node 'dense/MatMul' in 'step'", or "file.mlir:3:8", or "".
std::string describe(Location loc);

/// While it lives, gathers the errors that the context is told of, with their
/// notes.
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
