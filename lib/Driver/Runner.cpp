#include "Driver/Runner.h"

#include "Base/Memory.h"
#include "Base/Recycled.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/OpView.h"
#include "Host/Kernels/Kernel.h"

namespace statelift {
namespace {

/// Returns the strings at `positions`, as lowerToStableHLO numbers them.
Tensor stringsAt(const Tensor &positions, ArrayRef<Operand> operands) {
  auto stringAt = [&](int64_t position) -> std::string_view {
    for (const Operand &operand : operands) {
      if (position < 1 || !operand.tensor ||
          operand.tensor->dtype() != DType::String)
        continue;
      if (position <= operand.tensor->size())
        return operand.tensor->strings()[position - 1];
      position -= operand.tensor->size();
    }
    return {};
  };
  auto numbers = positions.as<const int32_t>();
  auto found = llvm::map_range(numbers, stringAt);
  uint64_t bytes = 0;
  for (std::string_view string : found)
    bytes = llvm::SaturatingAdd<uint64_t>(bytes, string.size());
  requireMemory(bytes, 1, "strings of shape ", positions.shape());
  Tensor strings(DType::String, positions.shape());
  for (auto [string, source] : llvm::zip(strings.strings(), found))
    string += source;
  return strings;
}

/// Returns the same, but takes over the strings of a private operand that was
/// only reshaped.
Tensor takeStringsAt(const Tensor &positions,
                     MutableArrayRef<Operand> operands) {
  int64_t first = 1;
  for (Operand &operand : operands) {
    const Tensor *tensor = operand.tensor;
    if (!tensor || tensor->dtype() != DType::String)
      continue;
    if (operand.isPrivate &&
        llvm::equal(positions.as<const int32_t>(),
                    llvm::seq(first, first + tensor->size()))) {
      operand.isPrivate = false;
      return host::reshaped(*tensor, positions.shape());
    }
    first += tensor->size();
  }
  return stringsAt(positions, operands);
}

bool givesStrings(func::FuncOp function) {
  return llvm::any_of(function.getResultTypes(),
                      [](Type type) { return tf::isString(type); });
}

} // namespace

/// The arrays that the engine is given for one run.
struct Runner::Bindings {
  void clear() {
    addresses.clear();
    derived.clear();
    logs.clear();
    made.clear();
    replacements.clear();
  }

  BoundSizes sizes;
  std::vector<void *> addresses;
  std::vector<exec::DerivedValues *> derived;
  std::vector<exec::UndoLog *> logs;
  /// One for each result. It is null for a variable's new value.
  std::vector<Tensor> made;
  /// The new values of variables that change their shapes, by result.
  std::vector<std::pair<size_t, std::shared_ptr<VariableValue>>> replacements;
};

Runner::Runner(func::FuncOp function, Compiler &compiler, bool endsCall)
    // Strings are looked up after the code has run, which can fail for lack of
    // memory.
    : specializations(function, compiler,
                      /*savesAllWrites=*/!endsCall || givesStrings(function)) {
  for (Type type : function.getResultTypes())
    results.push_back({.isString = tf::isString(type)});
  for (unsigned index : llvm::seq(function.getNumArguments())) {
    arguments.push_back({aliasedResult(function, index),
                         function.getArgAttr(index, kWriteOnly) != nullptr});
    if (std::optional<unsigned> result = arguments.back().updatedBy)
      results[*result].updates = index;
  }
}

Operand Runner::pass(const Variable &variable, unsigned argument,
                     Call &call) const {
  if (updates(argument) && arguments[argument].isWriteOnly &&
      !call.state.isInitialized(variable))
    return {.variable = &variable};
  const VariableValue &value = call.state.read(variable);
  return {.tensor = &value.tensor,
          .variable = &variable,
          .derived = call.isUnwritten(variable) ? &value.derived : nullptr};
}

Problem Runner::run(MutableArrayRef<Operand> operands, Results &outputs,
                    Call &call, int threads) {
  std::vector<exec::WrongGuess> wrong;
  while (true) {
    Recycled<Bindings> bindings;
    std::shared_ptr<const Code> code =
        specializations.get(operands, wrong, bindings->sizes, call);
    if (code->problem)
      return code->problem;
    std::optional<exec::WrongGuess> miss;
    try {
      miss = tryCode(*code, operands, *bindings, outputs, call, threads);
    } catch (const exec::FormulaOverflow &) {
      specializations.requestCode(operands, wrong, /*hasGeneralCode=*/true,
                                  call);
      continue;
    }
    if (!miss)
      return nullptr;
    // Code misses its own sample only if the engine rounds a float in another
    // way than the lowering did.
    if (miss->guess.basis != Guess::Basis::Sample ||
        code->wasGuessedFrom(operands))
      return specializations.giveUp(*code, operands, miss->guess);
    wrong.push_back(*miss);
  }
}

// All that can fail comes before the engine runs, unless the code saves all its
// writes.
std::optional<exec::WrongGuess>
Runner::tryCode(const Code &code, MutableArrayRef<Operand> operands,
                Bindings &bindings, Results &outputs, Call &call,
                int threads) const {
  auto &[sizes, addresses, derived, logs, made, replacements] = bindings;
  // Specialized code was checked when it was compiled.
  if (!code.isSpecialized && results.size() > 1)
    code.requireMemoryForResults(sizes);
  made.resize(results.size());
  for (auto [argument, operand, spec] :
       llvm::zip(arguments, operands, code.arguments)) {
    const Tensor *tensor = operand.tensor;
    exec::UndoLog *log = nullptr;
    if (!tensor) {
      // If the new value is empty, it is written over this stand-in.
      tensor = &(made[*argument.updatedBy] = Tensor(spec.dtype, spec.shape));
    } else if (argument.updatedBy && !code.results[*argument.updatedBy]) {
      Journal::Overwrite overwrite =
          call.journal().overwrite(*operand.variable);
      // It may be a copy, and the value that the operand had may be gone.
      operand.tensor = tensor = &overwrite.tensor;
      log = &overwrite.log;
    }
    addresses.push_back(tensor->data());
    derived.push_back(operand.derived);
    logs.push_back(log);
  }
  for (auto [index, tensor, spec] : llvm::enumerate(made, code.results)) {
    if (spec)
      tensor = Tensor(spec->dtype, spec->shapeFor(sizes));
    addresses.push_back(tensor.data());
    if (tensor && results[index].updates)
      replacements.emplace_back(
          index, std::make_shared<VariableValue>(std::exchange(tensor, {})));
  }
  outputs.reserve(outputs.size() + results.size() - replacements.size());

  try {
    code.executable->run(addresses, call.arenas,
                         {.threads = threads,
                          .derived = derived,
                          .openSizes = sizes.open,
                          .cancellation = &call.cancellation,
                          .logs = logs});
  } catch (const exec::WrongGuess &wrong) {
    return wrong;
  }

  for (auto [tensor, result] : llvm::zip(made, results))
    if (!result.updates)
      outputs.push_back(result.isString ? takeStringsAt(tensor, operands)
                                        : std::move(tensor));
  for (auto &[index, value] : replacements)
    if (results[index].isString)
      value->tensor = stringsAt(value->tensor, operands);
  for (auto &[index, value] : replacements)
    call.journal().assign(*operands[*results[index].updates].variable,
                          std::move(value));
  return std::nullopt;
}

void Runner::deliver(MutableArrayRef<Tensor> tensors,
                     ArrayRef<Operand> operands, Results &outputs,
                     Call &call) const {
  for (auto [tensor, result] : llvm::zip(tensors, results))
    if (result.updates)
      call.journal().assign(*operands[*result.updates].variable,
                            std::make_shared<VariableValue>(std::move(tensor)));
    else
      outputs.push_back(std::move(tensor));
}

} // namespace statelift
