#include "Export/Signature.h"

#include "Export/Passes.h"
#include "Export/Widths.h"
#include "Inspect/Split.h"
#include "Transforms/Passes.h"

namespace statelift {
namespace {

constexpr const char *kErrorOutput = "_error";

TensorSpec specOf(const std::string &name, Value value) {
  return {name, dtypeOf(value), shapeOf(value).vec()};
}

/// Lowers a signature, puts the variables first among its arguments and its
/// results, and adds a last result that reports its checks.
class Exporter {
public:
  Exporter(ModuleSignature &signature, State &snapshot,
           const NamedShapes &shapes, const NamedTensors &constants,
           const JaxDTypes *jax)
      : signature(signature), snapshot(snapshot),
        program(*signature.compiled().whole()), shapes(shapes),
        constants(constants), jax(jax) {}

  PureFunction run() && {
    lower();
    orderResults();
    orderArguments();
    if (jax)
      convertInputs();
    if (jax && !jax->hasX64)
      checkResultsFit32Bits();
    addErrorOutput();
    keepNan(*main);
    if (!jax)
      makePortable(*main);
    markDonors();
    print();
    return std::move(exported);
  }

private:
  /// Returns what the model and the caller say of an input, if they fix its
  /// shape.
  std::optional<ArgumentSpec> specOfInput(size_t index) const {
    const TensorSpec &input = signature.spec.inputs[index];
    if (auto constant = constants.find(input.name);
        constant != constants.end()) {
      Tensor value = signature.accept(index, constant->second);
      return ArgumentSpec{input.dtype, value.shape(), value};
    }
    if (auto given = shapes.find(input.name); given != shapes.end()) {
      require(input.admits(given->second), "the input '", input.name, "' of '",
              signature.name, "' is ", toString(input), ", which the shape ",
              given->second, " does not fit");
      numElements(given->second);
      return ArgumentSpec{input.dtype, given->second};
    }
    if (input.shape && !llvm::is_contained(*input.shape, kOpenSize))
      return ArgumentSpec{input.dtype, *input.shape};
    return std::nullopt;
  }

  ArgumentSpec specOfArgument(const WholeProgram::Argument &argument) const {
    if (argument.variable) {
      const Tensor &value = snapshot.read(*argument.variable).tensor;
      return {value.dtype(), value.shape()};
    }
    if (std::optional<ArgumentSpec> spec = specOfInput(argument.input))
      return *spec;
    const TensorSpec &input = signature.spec.inputs[argument.input];
    throw InputNeeded(text("the input '", input.name, "' of '", signature.name,
                           "' is ", toString(input),
                           "; give its sizes, as in --shape ", input.name,
                           "=8,28,28, or in `shapes` from Python"),
                      input.name);
  }

  void lower() {
    std::vector<ArgumentSpec> specs;
    for (const WholeProgram::Argument &argument : program.arguments)
      specs.push_back(specOfArgument(argument));
    try {
      main = lowerToStableHLO(program.function, specs);
    } catch (const lowering::NeedsArguments &needs) {
      const WholeProgram::Argument &first =
          program.arguments[needs.arguments.front()];
      if (first.variable)
        fail(ErrorKind::Unsupported, needs.what(),
             ", but depends on the variable '", first.variable->key,
             "'; make that a constant of the model");
      const std::string &input = signature.spec.inputs[first.input].name;
      throw InputNeeded(text(needs.what(),
                             "; give the input's value, as in --constant ",
                             input, "=VALUE, or in `constants` from Python"),
                        input);
    }
  }

  void orderResults() {
    Operation &terminator = main->front().back();
    SmallVector<Value> values;
    for (auto [index, argument] : llvm::enumerate(program.arguments)) {
      std::optional<unsigned> update = aliasedResult(program.function, index);
      if (!update)
        continue;
      require(aliasedResult(*main, index).has_value(), ErrorKind::Unsupported,
              "the signature '", signature.name,
              "' changes the shape of the variable '", argument.variable->key,
              "', which StableHLO cannot do in place");
      // A caller's state has the variable under each of its keys.
      for (const std::string &key : argument.variable->keys) {
        values.push_back(terminator.getOperand(*update));
        exported.updates.push_back(specOf(key, values.back()));
      }
    }
    SmallVector<Value> others =
        unaliasedResults(program.function, terminator.getOperands());
    for (auto [output, result] :
         llvm::zip(signature.spec.outputs, program.outputs)) {
      values.push_back(others[result]);
      exported.outputs.push_back(specOf(output.name, values.back()));
    }
    terminator.setOperands(values);
  }

  void orderArguments() {
    Block &body = main->front();
    Builder builder(main->getContext());
    SmallVector<DictionaryAttr> attributes;
    auto add = [&](Type type, Value old) {
      attributes.emplace_back();
      Value added = body.addArgument(type, main->getLoc());
      if (old)
        old.replaceAllUsesWith(added);
      return added;
    };

    SmallVector<Value> olds(body.getArguments());
    SmallVector<Value> oldInputs(signature.spec.inputs.size());
    int32_t updates = 0;
    for (auto [index, argument, old] :
         llvm::enumerate(program.arguments, olds)) {
      if (!argument.variable) {
        oldInputs[argument.input] = old;
        continue;
      }
      for (const std::string &key : argument.variable->keys) {
        exported.variables.push_back(specOf(key, add(old.getType(), old)));
        if (aliasedResult(program.function, index))
          attributes.back() = builder.getDictionaryAttr(
              {{kAliasingOutput, builder.getI32IntegerAttr(updates++)}});
      }
    }
    // An input that nothing reads is an argument all the same, if it can be.
    for (auto [index, input, old] :
         llvm::enumerate(signature.spec.inputs, oldInputs))
      if (auto spec = specOfInput(index);
          spec && !spec->value && spec->dtype != DType::String)
        exported.inputs.push_back(specOf(
            input.name,
            add(tensorType(builder.getContext(), spec->dtype, spec->shape),
                old)));

    body.eraseArguments(0, olds.size());
    main->setFunctionType(builder.getFunctionType(
        body.getArgumentTypes(), body.back().getOperandTypes()));
    main->setAllArgAttrs(attributes);
  }

  /// Changes the function to take its integer inputs in the caller's dtypes.
  void convertInputs() {
    Block &body = main->front();
    lowering::Emitter emit(body);
    emit.builder.setInsertionPointToStart(&body);
    for (auto [argument, input] :
         llvm::zip(body.getArguments().drop_front(exported.variables.size()),
                   exported.inputs)) {
      auto given = jax->inputs.find(input.name);
      if (given == jax->inputs.end())
        continue;
      auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
      argument.setType(emit.type(given->second, *input.shape));
      lowering::Expr converted = convertExactly(
          {emit, argument}, input.dtype,
          text("the input '", input.name, "' must be ", toString(input),
               ", which cannot hold its value"));
      for (OpOperand *use : uses)
        use->set(converted.value());
      input.dtype = given->second;
    }
    main->setFunctionType(emit.builder.getFunctionType(body.getArgumentTypes(),
                                                       main->getResultTypes()));
  }

  void checkResultsFit32Bits() {
    Operation &terminator = main->front().back();
    lowering::Emitter emit(main->front());
    emit.builder.setInsertionPoint(&terminator);
    for (auto [index, spec] : llvm::enumerate(
             llvm::concat<TensorSpec>(exported.updates, exported.outputs)))
      checkFits32Bits(
          emit.unpack(terminator.getOperand(index)),
          text(index < exported.updates.size() ? "the new value of '"
                                               : "the output '",
               spec.name,
               "' does not fit the 32 bits in which JAX holds it; start the "
               "program with jax.config.update('jax_enable_x64', True)"));
  }

  void addErrorOutput() {
    prune(*main);
    exported.errors = reportChecks(*main);
    if (exported.errors.empty())
      return;
    for (const TensorSpec &output : exported.outputs)
      require(output.name != kErrorOutput, ErrorKind::Unsupported, "'",
              signature.name, "' has an output named '", kErrorOutput,
              "', which is where an export reports its checks; rename it");
    exported.outputs.push_back({kErrorOutput, DType::Int32, Shape{}});
  }

  /// XLA updates a donor in place as it does an aliased argument. IREE takes an
  /// alias as leave to overwrite a variable whose old value is still needed.
  void markDonors() {
    for (unsigned argument : llvm::seq(main->getNumArguments()))
      if (main->removeArgAttr(argument, kAliasingOutput))
        main->setArgAttr(argument, "jax.buffer_donor",
                         BoolAttr::get(main->getContext(), true));
  }

  /// The text has no locations, and so none of the model's names.
  void print() {
    OwningOpRef<ModuleOp> module = ModuleOp::create(main->getLoc());
    module->push_back(main.release());
    // MLIR's versions differ in how they pack bools in hexadecimal.
    OpPrintingFlags flags;
    module->walk([&](hlo::ConstantOp constant) {
      if (toDType(constant.getType()) == DType::Bool &&
          !constant.getValue().isSplat())
        flags.printLargeElementsAttrWithHex(-1);
    });
    llvm::raw_string_ostream os(exported.text);
    module->print(os, flags);
  }

  ModuleSignature &signature;
  State &snapshot;
  const WholeProgram &program;
  const NamedShapes &shapes;
  const NamedTensors &constants;
  /// Null for a bundle.
  const JaxDTypes *jax;
  OwningOpRef<func::FuncOp> main;
  PureFunction exported;
};

} // namespace

void prepareForExport(ModuleSignature &signature, const Variables &variables,
                      CancellationToken &cancellation) {
  if (!signature.compiled().whole()) {
    std::string ops = listHostOps(
        splitOf(signature.compiled(), signature.spec.inputs, variables), 2);
    fail(ErrorKind::Unsupported, "StableHLO holds only compiled code, but '",
         signature.name, "' needs ",
         ops.empty() ? "strings\n" : "these host ops:\n", ops,
         "call it with `statelift run` or as signature(...) in Python, or do "
         "those steps outside the model");
  }
  signature.initialized(cancellation);
}

PureFunction exportSignature(ModuleSignature &signature, State &snapshot,
                             const NamedShapes &shapes,
                             const NamedTensors &constants,
                             const JaxDTypes *jax) {
  std::unique_lock lock = signature.compiled().lockContext();
  return Exporter(signature, snapshot, shapes, constants, jax).run();
}

} // namespace statelift
