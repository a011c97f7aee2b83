#pragma once

#include "Driver/Runner.h"
#include "Driver/Splitter.h"

namespace statelift::executor {

/// A pure function as a node of a host graph. Where an input is a handle, it
/// acts as statelift.execute does. Threads may run it at once.
class Cluster {
public:
  /// Takes a normalized module of one function. The compiler's mutex must be
  /// held. `endsCall` is as for a Runner. Throws Error.
  Cluster(OwningOpRef<ModuleOp> module, Compiler &compiler, Verdicts &verdicts,
          bool endsCall = false);

  Data run(host::KernelCall &kernelCall);

  /// The inputs that an op makes for this cluster alone. They are set before
  /// the first run.
  SmallVector<unsigned> privateInputs;

private:
  OwningOpRef<ModuleOp> module;
  int64_t numArguments;
  Splitter splitter;
  Runner runner;
};

/// Clusters that are made when first needed. Threads may ask at once.
class LazyClusters {
public:
  /// Returns the module for a key. It is called with the compiler's mutex held.
  using MakeModule = std::function<OwningOpRef<ModuleOp>(StringRef key)>;

  LazyClusters(Compiler &compiler, Verdicts &verdicts, MakeModule makeModule)
      : compiler(compiler), verdicts(verdicts),
        makeModule(std::move(makeModule)) {}

  Cluster &get(StringRef key, Call &call);

private:
  Cluster *find(StringRef key);

  Compiler &compiler;
  Verdicts &verdicts;
  MakeModule makeModule;
  std::mutex mutex;
  StringMap<std::unique_ptr<Cluster>> byKey;
};

/// Returns a function by which a host kernel can run an op that has a rule.
host::CompiledOp compileOp(StringRef name, Compiler &compiler,
                           Verdicts &verdicts);

} // namespace statelift::executor
