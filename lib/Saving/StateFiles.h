// A model's variables and tables in a file, as docs/state.md describes. Every
// function throws Error.
#pragma once

#include "SavedModel/SavedModel.h"
#include "State/State.h"

namespace statelift {

/// Checks ahead of time that `writeState` could write the file. It cannot
/// foresee a full disk.
void checkStateFile(const std::filesystem::path &file);

void writeState(State &snapshot, const std::filesystem::path &file);

/// Returns a new state with what the file holds, and with starting values for
/// the rest. `model` is null if the model is no SavedModel.
std::unique_ptr<State> readState(const std::filesystem::path &file,
                                 Schema &schema, const SavedModel *model);

} // namespace statelift
