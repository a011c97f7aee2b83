#include "Runtime/Runner.h"

#include "Dialect/Statelift/Ops.h"
#include "llvm/Support/Threading.h"

namespace statelift {
namespace {

constexpr size_t kMaxSpecializations = 64;

std::vector<std::optional<ArgumentSpec>> resultsOf(func::FuncOp function) {
  std::vector<std::optional<ArgumentSpec>> results;
  for (Value result : function.front().back().getOperands())
    results.emplace_back(ArgumentSpec{dtypeOf(result), shapeOf(result)});
  for (unsigned argument = 0; argument < function.getNumArguments(); ++argument)
    if (std::optional<unsigned> result = aliasedResult(function, argument))
      results[*result].reset();
  return results;
}

} // namespace

Runner::Specialization::Specialization(std::vector<ArgumentSpec> specs,
                                       func::FuncOp lowered)
    : arguments(std::move(specs)), results(resultsOf(lowered)),
      executable(lowered, {}) {}

/// Null for a variable that has no value, and needs none.
const Tensor *Runner::tensorOf(const Program::Argument &argument,
                               std::span<const Tensor> inputs) const {
  if (!argument.variable)
    return &inputs[argument.input];
  if (argument.isWriteOnly && !argument.variable->isInitialized())
    return nullptr;
  return &argument.variable->read();
}

bool Runner::fits(const Specialization &code,
                  std::span<const Tensor> inputs) const {
  for (auto [argument, spec] : llvm::zip(program.arguments, code.arguments)) {
    const Tensor *tensor = tensorOf(argument, inputs);
    if (!tensor || tensor->shape() != spec.shape ||
        tensor->dtype() != spec.dtype ||
        (spec.value && tensor->bytes() != spec.value.bytes()))
      return false;
  }
  return true;
}

Runner::Specialization &Runner::find(std::span<const Tensor> inputs) {
  auto found = llvm::find_if(
      cache, [&](const auto &code) { return fits(code, inputs); });
  if (found == cache.end())
    return compile(inputs);
  cache.splice(cache.begin(), cache, found);
  return *found;
}

Runner::Specialization &Runner::compile(std::span<const Tensor> inputs) {
  std::vector<ArgumentSpec> specs;
  for (const Program::Argument &argument : program.arguments)
    specs.push_back(Program::specOf(argument, inputs));
  // Each round that fails makes at least one more argument a constant.
  OwningOpRef<func::FuncOp> lowered;
  while (!lowered) {
    try {
      lowered = program.lower(specs);
    } catch (const lowering::NeedsArguments &needs) {
      for (unsigned index : needs.arguments)
        specs[index].value =
            tensorOf(program.arguments[index], inputs)->clone();
    }
  }
  cache.emplace_front(std::move(specs), *lowered);
  if (cache.size() > kMaxSpecializations)
    cache.pop_back();
  return cache.front();
}

void Runner::run(Specialization &code, ArrayRef<void *> addresses) const {
  try {
    SmallVector<uint64_t, 32> versions;
    for (const Program::Argument &argument : program.arguments)
      versions.push_back(argument.variable && !argument.updatedBy
                             ? argument.variable->version()
                             : 0);
    static const int threads =
        llvm::hardware_concurrency().compute_thread_count();
    code.executable.run(addresses, {threads, versions});
  } catch (const Error &error) {
    std::vector<std::string> exposed;
    for (unsigned index : code.executable.exposedArguments())
      exposed.push_back(program.arguments[index].variable->key);
    if (exposed.empty())
      throw;
    fail(error.what(),
         "\nthese large variables are updated in place, and may have changed: ",
         quotedList(exposed));
  }
}

std::vector<Tensor> Runner::call(std::span<const Tensor> inputs) {
  for (Variable *variable : program.touched)
    variable->read();
  Specialization &code = find(inputs);
  SmallVector<void *, 32> addresses(program.arguments.size() +
                                    code.results.size());
  void **address = addresses.data();
  for (const Program::Argument &argument : program.arguments) {
    const Tensor *tensor = tensorOf(argument, inputs);
    if (tensor && argument.updatedBy && !code.results[*argument.updatedBy])
      tensor = &argument.variable->modify();
    *address++ = tensor ? tensor->data() : nullptr;
  }
  SmallVector<Tensor, 8> results;
  for (const std::optional<ArgumentSpec> &spec : code.results)
    *address++ = (spec ? results.emplace_back(spec->dtype, spec->shape)
                       : results.emplace_back())
                     .data();

  run(code, addresses);

  for (auto [argument, spec] : llvm::zip(program.arguments, code.arguments)) {
    if (!argument.updatedBy)
      continue;
    if (Tensor &result = results[*argument.updatedBy])
      argument.variable->assign(std::move(result));
    else if (!argument.variable->isInitialized())
      argument.variable->assign(Tensor(spec.dtype, spec.shape)); // It is empty.
  }
  std::vector<Tensor> outputs;
  outputs.reserve(program.outputs.size());
  for (unsigned result : program.outputs)
    outputs.push_back(results[result]);
  return outputs;
}

} // namespace statelift
