#pragma once

#include "Driver/HostProgram.h"
#include "Driver/Runner.h"

namespace statelift::executor {

/// A pure function as a node of a host graph. Where an input is a handle, it
/// acts as statelift.execute does. Threads may run it at once.
class Cluster {
public:
  /// Takes a normalized module of one function. No other thread may use its
  /// context meanwhile. `endsCall` is as for a Runner. Throws Error.
  Cluster(OwningOpRef<ModuleOp> module, Environment &environment,
          Verdicts &verdicts, bool endsCall = false);

  Data run(host::KernelCall &call);

private:
  void runSplit(const HostProgram &program, ArrayRef<Runner::Operand> operands,
                Runner::Results &results, host::KernelCall &call);
  const HostProgram &splitFor(const lowering::NotStatic &problem);

  OwningOpRef<ModuleOp> module;
  Environment &environment;
  Verdicts &verdicts;
  /// The count of the verdicts that the cluster was made by.
  int64_t numVerdicts;
  int64_t numArguments;
  /// The ops from this id on are the cluster's own, and not the signature's.
  OpId firstOwnOp;
  Runner runner;

  std::optional<Verdicts> ownVerdicts;
  /// The function, split in its turn, for shapes that turn out not to be
  /// static.
  std::unique_ptr<HostProgram> split;
};

/// Clusters that are made when first needed. Threads may ask at once.
class LazyClusters {
public:
  LazyClusters(Environment &environment, Verdicts &verdicts)
      : environment(environment), verdicts(verdicts) {}

  /// Calls `makeModule`, with the context locked, only for a new key.
  Cluster &get(StringRef key, function_ref<OwningOpRef<ModuleOp>()> makeModule);

private:
  Environment &environment;
  Verdicts &verdicts;
  std::map<std::string, Cluster, std::less<>> byKey;
};

/// A host kernel's way to an op that has a rule.
host::Compiled compileOp(StringRef name, Environment &environment,
                         Verdicts &verdicts);

} // namespace statelift::executor
