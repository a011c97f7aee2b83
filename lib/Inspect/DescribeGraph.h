// What `statelift inspect` shows of a graph that has no signature.
#pragma once

#include "SavedModel/GraphEnds.h"
#include "llvm/Support/JSON.h"

#include <filesystem>

namespace statelift {

/// A graph's placeholders and ends, and the command line that would run it.
class GraphDescription {
public:
  /// Throws Error.
  GraphDescription(const std::filesystem::path &path,
                   const proto::MetaGraph &meta);

  std::string toText() const;
  llvm::json::Object toJson() const;

private:
  GraphEnds graph;
  /// It is empty if the graph has no ends.
  std::string command;
};

/// Does the work of `describeFrozenGraph`.
std::optional<std::string> describeGraphFile(const std::filesystem::path &path,
                                             bool asJson);

} // namespace statelift
