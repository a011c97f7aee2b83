#pragma once

#include "Runtime/Executor/HostProgram.h"
#include "Runtime/Runner.h"

namespace statelift::executor {

/// A pure function as a node of a host graph. Where an input is a handle, it
/// acts as statelift.execute does. Threads may run it at once.
class Cluster {
public:
  /// Takes a normalized module of one function. No other thread may use its
  /// context meanwhile. Throws Error.
  Cluster(OwningOpRef<ModuleOp> module, Environment &environment,
          Verdicts &verdicts);

  Data run(host::Call &call);

private:
  SmallVector<Tensor, 4> runOn(ArrayRef<Runner::Operand> operands,
                               host::Call &call);
  const HostProgram &splitFor(const lowering::NotStatic &problem);

  OwningOpRef<ModuleOp> module;
  Environment &environment;
  Verdicts &verdicts;
  /// The count of the verdicts that the cluster was made by.
  int64_t numVerdicts;
  int64_t numArguments;
  Runner runner;

  std::optional<Verdicts> ownVerdicts;
  /// The function, split in its turn, for shapes that turn out not to be
  /// static.
  std::unique_ptr<HostProgram> split;
};

/// A host kernel's way to an op that has a rule.
host::Compiled compileOp(StringRef name, Environment &environment,
                         Verdicts &verdicts);

} // namespace statelift::executor
