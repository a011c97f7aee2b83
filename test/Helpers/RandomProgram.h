// Random programs over scalar variables, as text.
#pragma once

#include <string>

namespace statelift::testing {

struct ProgramOptions {
  /// Whether most of @main is inside clusters.
  bool clusters = false;
  /// Whether every variable can be lifted out of its cluster. Named variables
  /// are then opened only at the top of @main, and no handle is chosen at run
  /// time outside a cluster.
  bool liftable = false;
  /// Whether compiled programs run between reads and assignments.
  bool executes = false;
  /// Whether each function is a graph of one island.
  bool graphs = false;
};

/// How many programs a test tries. STATELIFT_SEEDS sets it.
unsigned numSeeds();

/// Returns a module whose @main takes distinct variables and numbers, and
/// always terminates.
std::string randomProgram(unsigned seed, ProgramOptions options);

} // namespace statelift::testing
