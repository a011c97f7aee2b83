#pragma once

#include "Base/Profile.h"
#include "Formats/Trace.h"
#include "Host/Graph.h"

namespace statelift::executor {

struct Options {
  /// The most threads that may work on one graph.
  int threads = 1;
  /// If set, ready ops are taken in an order drawn from this seed. No result
  /// may depend on it.
  std::optional<uint64_t> shuffle;
  /// Each is null unless the ops' times are to be recorded there.
  Profile *profile = nullptr;
  Trace *trace = nullptr;
};

/// Runs a graph as dataflow, on this thread and on as many others as the
/// options allow and the work is worth. A kernel that runs alone may use
/// `kernelThreads`.
///
/// After a failure it waits until nothing is running, and throws the error that
/// comes first in the program. Cancelled and Restart come before all others.
Data run(const Graph &graph, Data arguments, Call &call, const Options &options,
         int kernelThreads);

} // namespace statelift::executor
