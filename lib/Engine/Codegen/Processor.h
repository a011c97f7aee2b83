#pragma once

#include "Exec/CpuFeatures.h"
#include "IR/Mlir.h"

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace statelift::engine {

/// What code is compiled for, when that is not the running process.
struct Processor {
  /// Returns the processors for `architecture` and `cpu`, the newest first.
  /// Those are as `target` and `cpu` in LibraryOptions. Throws Error.
  static std::vector<Processor> choose(StringRef architecture, StringRef cpu);

  std::unique_ptr<llvm::TargetMachine> makeMachine() const;
  /// Returns the best size of vector.
  int64_t vectorBytes() const;
  /// Compiles LLVM's assembly language to an object file.
  std::string compile(StringRef assembly) const;

  /// "x86_64" or "aarch64".
  std::string architecture;
  exec::CpuFeatures features = 0;
  /// The processor that instructions are chosen and scheduled for.
  std::string tuning = "generic";
};

} // namespace statelift::engine
