#pragma once

#include <span>

namespace statelift::engine {

struct RuntimeFunction {
  const char *name;
  void *address;
};

/// The functions that generated code calls: those that kernels name, and those
/// that LLVM puts in the place of instructions that a processor lacks. Looking
/// them up in the process would not do, since Python loads this library and
/// those that it needs privately.
std::span<const RuntimeFunction> runtimeFunctions();

} // namespace statelift::engine
