// Reading a model's graph from any of the files that may hold it.
#pragma once

#include "SavedModel/Graph/saved_model.pb.h"
#include "SavedModel/ModelPath.h"
#include "statelift/LoadOptions.h"

#include <filesystem>

namespace statelift {

/// The entry among the signatures that names the model's init op.
inline constexpr std::string_view kInitSignature = "__saved_model_init_op";

/// Reads a GraphDef, in binary or text form. Throws Error.
proto::Graph readFrozenGraph(const std::filesystem::path &file);

/// Reads the graph that `options` select from a SavedModel or a frozen
/// GraphDef, in binary or text form. `file` comes from `findModelFile`. Throws
/// Error.
proto::MetaGraph readMetaGraph(const std::filesystem::path &file,
                               const LoadOptions &options);

} // namespace statelift
