// Library kernels are the precompiled code that a listing calls where that does
// better than generated loops. Each has a struct of parameters, which is what
// the listing holds, and an overload of `makeKernel` that takes it.
#pragma once

#include "Exec/CallOptions.h"
#include "Exec/DerivedCache.h"
#include "Exec/EntryPoint.h"

namespace statelift::exec {

struct KernelCall {
  /// The addresses of the op's operands, and then of its results.
  void *const *addresses;
  const CallOptions &options;
  /// Returns an operand as a source in the cache of derived values.
  FunctionRef<DerivedSource(size_t operand)> sourceOf;
  /// Identifies the call of the executable that this run is a part of.
  uint64_t id = 0;
  /// The listing's routines, among which are the activations.
  std::span<const LoadedRoutine> routines;
};

/// A kernel that has been set up for its parameters, which must outlive it. One
/// thread at a time uses it, so it may keep tables and scratch space between
/// runs.
class LibraryKernel {
public:
  virtual ~LibraryKernel() = default;

  /// Sets the kernel up again, after the sizes in its parameters have changed.
  virtual void resize() {}

  /// Throws only for lack of memory.
  virtual void run(const KernelCall &call) = 0;
};

} // namespace statelift::exec
