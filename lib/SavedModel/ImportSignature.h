// Each function here gives a module, not yet verified, of what its one public
// function reaches. That finds each saved variable through a tf.VarHandleOp
// that has the variable's key as its name. All throw Error.
#pragma once

#include "SavedModel/SavedModel.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift {

/// The function takes the signature's inputs and returns its outputs.
OwningOpRef<ModuleOp> importSignature(const SavedModel &model,
                                      MLIRContext *context, StringRef name);

/// The function runs the initializers, and takes and returns nothing.
OwningOpRef<ModuleOp> importInitializers(const SavedModel &model,
                                         MLIRContext *context,
                                         ArrayRef<std::string> names);

/// The function makes the table, and returns its size.
OwningOpRef<ModuleOp> importTableSize(const SavedModel &model,
                                      MLIRContext *context,
                                      const SavedTable &table);

} // namespace statelift
