// Telling the store which variables and tables a model has. Every function
// throws Error.
#pragma once

#include "SavedModel/SavedModel.h"
#include "State/Store.h"

namespace statelift {

TensorSpec specOf(std::string name, Type type);

/// Gives each variable that no checkpoint holds a key, and has it start
/// uninitialized.
void addUnsavedVariables(ModuleOp module, Variables &variables);

/// `model` must outlive `tables`.
void addSavedTable(const SavedModel &model, const SavedTable &saved,
                   Tables &tables);
/// Gives each table of a hand-written module a name that identifies it.
void nameTables(ModuleOp module);
/// Notes what each named table may hold.
void declareTables(ModuleOp module, Tables &tables);

} // namespace statelift
