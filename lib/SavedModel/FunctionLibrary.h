#pragma once

#include "SavedModel/saved_model.pb.h"
#include "Support/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// The functions of a graph. Every function throws Error.
class FunctionLibrary {
public:
  explicit FunctionLibrary(const proto::Graph::Library &library);

  const proto::Function &get(StringRef name) const;
  FunctionType typeOf(MLIRContext *context, StringRef name) const;

  /// Imports the functions that `root` reaches into its module, each pruned to
  /// what its results and control outputs need.
  void importCallees(func::FuncOp root) const;

private:
  func::FuncOp import(OpBuilder &builder, StringRef name) const;

  StringMap<const proto::Function *> functions;
};

} // namespace statelift
