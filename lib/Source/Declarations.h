// Declaring a model's variables and tables in its schema. Every function
// throws Error.
#pragma once

#include "SavedModel/SavedModel.h"
#include "State/Schema.h"

namespace statelift {

TensorSpec specOf(std::string name, Type type);

/// Assigns a key to each variable that no checkpoint holds, and declares it. It
/// starts uninitialized.
void addUnsavedVariables(ModuleOp module, Variables &variables);

/// `model` must outlive `tables`.
void addSavedTable(const SavedModel &model, const SavedTable &saved,
                   Tables &tables);
/// Gives each table of a hand-written module a name that identifies it.
void nameTables(ModuleOp module);
/// Notes what each named table may hold.
void declareTables(ModuleOp module, Tables &tables);

} // namespace statelift
