// A description of how a signature is split between clusters and the host.
#pragma once

#include "Inspect/DryRun.h"
#include "llvm/Support/JSON.h"

namespace statelift {

/// A cluster or a host op. Constants, handles and barriers are left out.
struct SplitStep {
  struct Block {
    /// The block's part in its op, such as "condition" or "else".
    std::string role;
    std::vector<SplitStep> steps;
  };

  /// Unique within the signature.
  int id = 0;
  /// The steps of its block that it waits for.
  std::set<int> after;

  /// TensorFlow's name for a host op, or "cluster".
  std::string op;
  std::string node;
  /// Why the op runs on the host, or why a cluster starts where it does.
  std::string reason;

  int64_t numOps = 0;
  /// The variables that a cluster updates in place.
  std::set<std::string> updates;

  std::vector<Block> blocks;
  /// For a loop: the variables and tables that each chain orders.
  std::vector<std::set<std::string>> chains;
  /// The op that keeps a loop from having chains, or "".
  std::string obstacle;

  bool isCluster() const { return op == "cluster"; }
};

using Split = std::vector<SplitStep>;

/// Returns the split as far as it can be known before a call, and what the dry
/// run that finds it has learnt of the sizes. Throws Error.
std::pair<Split, SizeFacts> splitOf(CompiledSignature &signature,
                                    ArrayRef<TensorSpec> inputs,
                                    const Variables &variables);

/// Returns a line for each step, which starts with `indent` spaces or more.
std::string toText(const Split &split, unsigned indent);
/// Returns only the lines of the host ops that hold no others.
std::string listHostOps(const Split &split, unsigned indent);
llvm::json::Array toJson(const Split &split);
llvm::json::Array toJson(const std::set<std::string> &names);
/// Returns a Graphviz drawing of several signatures.
std::string toDot(const std::map<std::string, Split> &splits);

} // namespace statelift
