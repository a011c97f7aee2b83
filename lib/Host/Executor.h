#pragma once

#include "Driver/Environment.h"
#include "Host/Graph.h"

namespace statelift::executor {

/// Runs a graph as dataflow, on this thread and on as many others as the
/// environment allows and the work is worth. A kernel that runs alone may use
/// `threads`. Throws the error that comes first in the program, once nothing is
/// running any more. Cancelled comes before all others.
Data run(const Graph &graph, Data arguments, Environment &environment,
         Journal &journal, int threads);

} // namespace statelift::executor
