// Each function here returns an unverified module with one public function and
// all that it calls. The code refers to each saved variable through a
// tf.VarHandleOp whose shared_name is the variable's key. All throw Error.
// Threads may import from one model at once, each into its own context.
#pragma once

#include "SavedModel/SavedModel.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift {

/// The module's function takes the signature's inputs and returns its outputs.
OwningOpRef<ModuleOp> importSignature(const SavedModel &model,
                                      MLIRContext *context, StringRef name);

/// The module's function runs the initializers. It has no arguments or results.
OwningOpRef<ModuleOp> importInitializers(const SavedModel &model,
                                         MLIRContext *context,
                                         ArrayRef<std::string> names);

/// The module's function creates the table, and returns its size.
OwningOpRef<ModuleOp> importTableSize(const SavedModel &model,
                                      MLIRContext *context,
                                      const SavedTable &table);

} // namespace statelift
