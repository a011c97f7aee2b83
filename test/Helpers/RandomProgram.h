// Random programs over scalar variables, as text.
#pragma once

#include <string>

namespace statelift::testing {

struct ProgramOptions {
  /// Most of @main stands in clusters.
  bool clusters = false;
  /// Nothing keeps a variable in a cluster: named variables are opened only at
  /// the top of @main, and no handle is chosen at run time outside a cluster.
  bool liftable = false;
  /// Compiled programs run between reads and assignments.
  bool executes = false;
  /// Each function is a graph of one island.
  bool graphs = false;
};

/// How many programs a test tries. STATELIFT_SEEDS sets it.
unsigned numSeeds();

/// A module whose @main takes distinct variables and numbers, and always ends.
std::string randomProgram(unsigned seed, ProgramOptions options);

} // namespace statelift::testing
