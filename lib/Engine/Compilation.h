// The engine: StableHLO to a listing with native code. It knows nothing of
// TensorFlow. Rewrite/ prepares the function, Plan/ lays it out as steps over
// buffers, and Codegen/ turns those into instructions and routines.
#pragma once

#include "Exec/Executable.h"
#include "IR/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {
class Profile;
} // namespace statelift

namespace statelift::engine {

struct CompileOptions {
  /// Makes general code, which takes the open sizes when it runs. Otherwise the
  /// code is for their samples alone. The results are the same. Where sizes
  /// have been pinned, general code uses kernels that all functions share, so
  /// that a new shape seldom needs new native code.
  bool sharesKernels = false;
  /// The caller may fail after a call has ended, and then undo it. So every
  /// write to an argument is saved, and not only those that the call itself may
  /// fail after.
  bool savesAllWrites = false;
  /// For each argument, whether it is a variable that the signature never
  /// writes. What depends only on those and on constants is cached in the
  /// DerivedValues that a call passes for them. It may be empty.
  std::vector<bool> isUnwritten;
  /// Lets float32 products round their factors to bfloat16, if the processor
  /// multiplies those.
  bool allowsBFloat16 = false;
  /// If set, each kernel adds its time there. It must outlive the executable.
  Profile *profile = nullptr;
  /// The most threads that compiling may use.
  int threads = 1;
};

/// Compiles one function, in two steps so that a caller need lock the
/// function's context only for the short first one.
class Compilation {
public:
  /// Rewrites and plans a function. This is the only step that uses the
  /// function, its context and its SizeSpace, where it may record guards.
  /// Throws Error.
  Compilation(func::FuncOp function, const CompileOptions &options);
  Compilation(Compilation &&) noexcept;
  ~Compilation();

  /// Generates the native code that no cache has. By now the function and its
  /// context may be gone, or in use on other threads. Throws Error.
  exec::Executable finish() &&;

private:
  struct Planned;
  std::unique_ptr<Planned> planned;
};

} // namespace statelift::engine
