#include "Driver/Cluster.h"

#include "Driver/Program.h"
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

} // namespace

Cluster::Cluster(OwningOpRef<ModuleOp> source, Environment &environment,
                 Verdicts &verdicts, bool endsCall)
    : module(std::move(source)), environment(environment), verdicts(verdicts),
      numVerdicts(verdicts.count()),
      numArguments(entryOf(*module).getNumArguments()),
      firstOwnOp(numberOps(*module)),
      runner(legalize(*module), environment, endsCall) {}

Data Cluster::run(host::KernelCall &call) {
  require(call.numInputs() == numArguments, "its program takes ", numArguments,
          " inputs, not ", call.numInputs());
  auto variableAt = [&](int64_t index) -> Variable & {
    return call.object<Variable>(index, "a variable of the model");
  };
  // In the order of their addresses, so that no two clusters wait on each
  // other.
  std::map<Variable *, std::unique_lock<std::mutex>> updated;
  for (int64_t index = 0; index < numArguments; ++index)
    require(!runner.updates(index) ||
                updated.try_emplace(&variableAt(index)).second,
            "it updates one variable twice");

  // A variable that is only read is not kept locked, so that trips can share
  // it.
  Runner::Operands operands(numArguments);
  SmallVector<Tensor, 8> held(numArguments);
  for (auto [index, operand, tensor] : llvm::enumerate(operands, held)) {
    auto input = static_cast<int64_t>(index);
    if (const auto *given = std::get_if<Tensor>(&call.input(input))) {
      operand.tensor = given;
    } else if (!runner.updates(index)) {
      Variable &variable = variableAt(input);
      std::scoped_lock lock(variable.mutex);
      tensor = updated.contains(&variable) ? variable.share() : variable.read();
      operand = {.tensor = &tensor, .derived = &variable.derived};
    }
  }
  for (auto &[variable, lock] : updated)
    lock = std::unique_lock(variable->mutex);
  for (int64_t index = 0; index < numArguments; ++index)
    if (runner.updates(index))
      operands[index] = runner.pass(variableAt(index), index);

  Runner::Results results;
  if (Runner::Problem problem =
          runner.run(operands, results, call.journal, call.threads))
    runSplit(splitFor(*problem), operands, results, call);
  return {std::move_iterator(results.begin()),
          std::move_iterator(results.end())};
}

void Cluster::runSplit(const HostProgram &program,
                       ArrayRef<Runner::Operand> operands,
                       Runner::Results &results, host::KernelCall &call) {
  std::vector<Tensor> inputs;
  for (const Runner::Operand &operand : operands)
    inputs.push_back(operand.tensor ? *operand.tensor
                                    : Tensor(operand.updated->spec.dtype, {0}));
  std::vector<Tensor> all = program.call(inputs, call.journal, call.threads);
  runner.deliver(all, operands, results, call.journal);
}

const HostProgram &Cluster::splitFor(const lowering::NotStatic &problem) {
  std::scoped_lock lock(environment.contextMutex);
  if (split)
    return *split;
  // One odd shape should not send a loop to the host for all the others.
  bool isLasting = problem.reason != lowering::NotStatic::Reason::MayNotRun &&
                   problem.op < firstOwnOp;
  Verdicts &learner = isLasting ? verdicts : ownVerdicts.emplace(verdicts);
  learner.learn(problem, numVerdicts);
  OwningOpRef<ModuleOp> copy = module->clone();
  // Values that a loop only passes round are captured again.
  prune(entryOf(*copy));
  split = std::make_unique<HostProgram>(std::move(copy), environment, learner);
  return *split;
}

Cluster &LazyClusters::get(StringRef key,
                           function_ref<OwningOpRef<ModuleOp>()> makeModule) {
  std::scoped_lock lock(environment.contextMutex);
  if (auto found = byKey.find(key); found != byKey.end())
    return found->second;
  return byKey.try_emplace(key.str(), makeModule(), environment, verdicts)
      .first->second;
}

host::Compiled compileOp(StringRef name, Environment &environment,
                         Verdicts &verdicts) {
  return [context = environment.context.get(), name = name.str(),
          clusters = std::make_shared<LazyClusters>(environment, verdicts)](
             ArrayRef<Tensor> operands) {
    DType dtype = operands.front().dtype();
    require(dtype != DType::String, "it cannot compute with strings");
    Cluster &cluster = clusters->get(nameOf(dtype), [&] {
      return moduleOfOp(context, name, dtype, operands.size());
    });
    Data inputs(operands.begin(), operands.end());
    Journal unused;
    host::KernelCall call(inputs, unused, /*threads=*/1);
    return std::get<Tensor>(cluster.run(call).front());
  };
}

} // namespace statelift::executor
