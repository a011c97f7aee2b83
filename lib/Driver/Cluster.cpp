#include "Driver/Cluster.h"

#include "Transforms/Passes.h"

namespace statelift::executor {
namespace {

func::FuncOp legalize(ModuleOp module) {
  runPipeline(module, addClusterPipeline);
  return entryOf(module);
}

OwningOpRef<ModuleOp> moduleOfOp(MLIRContext *context, StringRef name,
                                 DType dtype, size_t numOperands) {
  OpBuilder builder(context);
  Location loc = builder.getUnknownLoc();
  Type type = UnrankedTensorType::get(toType(context, dtype));
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  builder.setInsertionPointToEnd(module->getBody());
  auto function = func::FuncOp::create(
      builder, loc, name,
      builder.getFunctionType(SmallVector(numOperands, type), type));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  func::ReturnOp::create(
      builder, loc,
      tf::create(builder, loc, name, function.getArguments(), type)
          ->getResults());
  return module;
}

/// A variable that has no value is passed as an empty tensor.
std::vector<Tensor> tensorsOf(ArrayRef<Operand> operands) {
  std::vector<Tensor> tensors;
  for (const Operand &operand : operands)
    tensors.push_back(operand.tensor
                          ? *operand.tensor
                          : Tensor(operand.variable->spec.dtype, {0}));
  return tensors;
}

} // namespace

Cluster::Cluster(OwningOpRef<ModuleOp> source, Compiler &compiler,
                 Verdicts &verdicts, bool endsCall)
    : module(std::move(source)),
      numArguments(entryOf(*module).getNumArguments()),
      splitter(*module, compiler, &verdicts),
      runner(legalize(*module), compiler, endsCall) {}

Data Cluster::run(host::KernelCall &kernelCall) {
  Call &call = kernelCall.call;
  require(kernelCall.numInputs() == numArguments, ErrorKind::DamagedFile,
          "its program takes ", numArguments, " inputs, not ",
          kernelCall.numInputs());
  auto variableAt = [&](int64_t index) -> const Variable & {
    return *kernelCall.handle<const Variable *>(index,
                                                "a variable of the model");
  };
  // They are locked in the order of their addresses, so that no two clusters
  // wait for each other.
  std::map<const Variable *, std::unique_lock<std::mutex>> updated;
  for (int64_t index = 0; index < numArguments; ++index)
    require(!runner.updates(index) ||
                updated.try_emplace(&variableAt(index)).second,
            ErrorKind::Unsupported, "it updates one variable twice");

  // A variable that this cluster only reads is not kept locked, so that loop
  // iterations can read it at once. If the call may write it, the cluster holds
  // a reference to its value, which makes a concurrent write copy that.
  Runner::Operands operands(numArguments);
  SmallVector<std::shared_ptr<const VariableValue>, 8> held;
  for (int64_t index = 0; index < numArguments; ++index) {
    if (const auto *given = std::get_if<Tensor>(&kernelCall.input(index))) {
      operands[index].tensor = given;
    } else if (!runner.updates(index)) {
      const Variable &variable = variableAt(index);
      std::unique_lock lock = call.lock(variable);
      if (lock)
        held.push_back(call.state.share(variable));
      operands[index] = runner.pass(variable, index, call);
    }
  }
  for (unsigned index : privateInputs)
    operands[index].isPrivate = true;
  for (auto &[variable, lock] : updated)
    lock = call.lock(*variable);
  for (int64_t index = 0; index < numArguments; ++index)
    if (runner.updates(index))
      operands[index] = runner.pass(variableAt(index), index, call);

  Runner::Results results;
  splitter.run(
      call,
      [&] { return runner.run(operands, results, call, kernelCall.threads); },
      [&](const SplitProgram &program) {
        std::vector<Tensor> all =
            program.run(tensorsOf(operands), call, kernelCall.threads);
        runner.deliver(all, operands, results, call);
      });
  return {std::move_iterator(results.begin()),
          std::move_iterator(results.end())};
}

Cluster *LazyClusters::find(StringRef key) {
  std::scoped_lock lock(mutex);
  auto found = byKey.find(key);
  return found == byKey.end() ? nullptr : found->second.get();
}

Cluster &LazyClusters::get(StringRef key, Call &call) {
  if (Cluster *cluster = find(key))
    return *cluster;
  call.compile([this, key = key.str()] {
    std::scoped_lock compiling(compiler.mutex);
    if (find(key))
      return;
    auto cluster =
        std::make_unique<Cluster>(makeModule(key), compiler, verdicts);
    std::scoped_lock lock(mutex);
    byKey[key] = std::move(cluster);
  });
  return *find(key);
}

host::CompiledOp compileOp(StringRef name, Compiler &compiler,
                           Verdicts &verdicts) {
  // A key is the number of operands and their dtype, a byte each.
  auto clusters = std::make_shared<LazyClusters>(
      compiler, verdicts,
      [context = compiler.context.get(), name = name.str()](StringRef key) {
        return moduleOfOp(context, name, static_cast<DType>(key[1]), key[0]);
      });
  return [clusters](Call &call, ArrayRef<Tensor> operands) {
    DType dtype = operands.front().dtype();
    require(dtype != DType::String, ErrorKind::Unsupported,
            "it cannot compute with strings");
    std::string key{static_cast<char>(operands.size()),
                    static_cast<char>(dtype)};
    Data inputs(operands.begin(), operands.end());
    host::KernelCall kernelCall(inputs, call, /*threads=*/1);
    return std::get<Tensor>(clusters->get(key, call).run(kernelCall).front());
  };
}

} // namespace statelift::executor
