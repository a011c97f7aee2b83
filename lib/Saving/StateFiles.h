// A model's variables and tables in a file, as docs/state.md describes. Every
// function throws Error.
#pragma once

#include "SavedModel/SavedModel.h"
#include "State/State.h"

namespace statelift {

/// Throws now what `writeState` would throw later, short of a full disk.
void checkStateFile(const std::filesystem::path &file);

void writeState(State &snapshot, const std::filesystem::path &file);

/// Returns a new state with what the file holds. All else in it is as the model
/// starts. `model` is null if the model is no SavedModel.
std::unique_ptr<State> readState(const std::filesystem::path &file,
                                 Schema &schema, const SavedModel *model);

} // namespace statelift
