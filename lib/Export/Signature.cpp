#include "Export/Signature.h"

#include "Export/Differentiable.h"
#include "Export/DynamicForms.h"
#include "Export/Passes.h"
#include "Export/Widths.h"
#include "Inspect/Split.h"
#include "Lowering/Builder/EngineExport.h"
#include "Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift {
namespace {

constexpr const char *kErrorOutput = "_error";

/// Returns the shape, with kOpenSize for each size that is not fixed.
Shape fixedPart(const Sizes &sizes) {
  Shape shape;
  for (Size size : sizes)
    shape.push_back(size.fixed().value_or(kOpenSize));
  return shape;
}

TensorSpec specOf(const std::string &name, Value value) {
  return {name, dtypeOf(value), fixedPart(sizesOf(value))};
}

std::string spell(const Shape &shape, StringRef separator) {
  return llvm::join(llvm::map_range(shape,
                                    [](int64_t size) {
                                      return size == kOpenSize ? "?"
                                                               : text(size);
                                    }),
                    separator);
}

/// Lowers a signature, puts the variables first among its arguments and its
/// results, and adds a last result that reports its checks.
class Exporter {
public:
  Exporter(ModuleSignature &signature, const WholeProgram &program,
           State &snapshot, const NamedShapes &shapes,
           const NamedTensors &constants, const JaxDTypes *jax)
      : signature(signature), snapshot(snapshot), program(program),
        shapes(shapes), constants(constants), jax(jax),
        inputs(specsOfInputs()) {}

  PureFunction run() && {
    inputs.chooseSamples([&] { lower(); });
    SizeSpace space;
    inputs.addTo(space);
    lowerOrAskForSizes();
    orderResults();
    orderArguments();
    if (jax)
      convertInputs();
    if (jax && jax->isForDerivatives) {
      require(!isOpen(), ErrorKind::Unsupported, "JAX cannot differentiate '",
              signature.name,
              "' at symbolic shapes; give its inputs fixed ones");
      finishDifferentiable(*main);
      keepNan(*main);
      print();
      return std::move(exported);
    }
    if (jax && !jax->hasX64)
      checkResultsFit32Bits();
    addErrorOutput();
    keepNan(*main);
    if (!jax)
      makePortable(*main);
    if (isOpen())
      leaveSizesOpen();
    markDonors();
    print();
    return std::move(exported);
  }

  void runForLibrary(const std::optional<Shape> &samples,
                     function_ref<void(const LoweredSignature &)> compile) && {
    lowering::EngineExport scope;
    if (samples)
      inputs.useSamples(*samples);
    else
      inputs.chooseSamples([&] { lower(); });
    SizeSpace space;
    inputs.addTo(space);
    lowerOrAskForSizes();
    if (!samples)
      requireNoPins();
    orderResults();
    // Of a variable with several keys, the engine writes one value.
    Operation &terminator = main->front().back();
    int32_t next = 0;
    for (auto [index, argument] : llvm::enumerate(program.arguments))
      if (aliasedResult(*main, index)) {
        main->setArgAttr(index, kAliasingOutput,
                         Builder(*main).getI32IntegerAttr(next++));
        terminator.eraseOperands(next, argument.variable->keys.size() - 1);
      }
    main->setFunctionType(FunctionType::get(main->getContext(),
                                            main->getArgumentTypes(),
                                            terminator.getOperandTypes()));
    prune(*main);
    compile({*main, program.arguments, inputs, exported.outputs});
    if (!samples)
      requireNoPins();
  }

private:
  bool isOpen() const { return !inputs.places.empty(); }

  /// Returns what the model and the caller say of an input's shape.
  std::optional<Shape> shapeOfInput(size_t index) const {
    const TensorSpec &input = signature.spec.inputs[index];
    if (auto constant = constants.find(input.name); constant != constants.end())
      return signature.accept(index, constant->second).shape();
    auto given = shapes.find(input.name);
    if (given == shapes.end()) {
      // JAX gives every shape, and asks without them only to see what is wrong.
      bool isOpen = input.shape && llvm::is_contained(*input.shape, kOpenSize);
      return jax && isOpen ? std::nullopt : input.shape;
    }
    Shape shape = given->second;
    for (auto [size, declared] :
         llvm::zip(shape, input.shape.value_or(Shape())))
      size = size == kOpenSize ? declared : size;
    require(input.admits(shape), "the input '", input.name, "' of '",
            signature.name, "' is ", toString(input), ", which the shape [",
            spell(given->second, ", "), "] does not fit");
    Shape least = shape;
    llvm::replace(least, kOpenSize, int64_t{1});
    numElements(least);
    return shape;
  }

  /// An input that nothing reads is an argument all the same, if it has numbers
  /// and a fixed shape. Otherwise it gets no shape here.
  std::vector<TensorSpec> specsOfInputs() const {
    std::vector<TensorSpec> specs = signature.spec.inputs;
    std::vector<bool> isRead(specs.size());
    for (const WholeProgram::Argument &argument : program.arguments)
      if (!argument.variable)
        isRead[argument.input] = true;
    for (auto [index, spec] : llvm::enumerate(specs)) {
      spec.shape = shapeOfInput(index);
      if (isRead[index] && !spec.shape)
        throw InputNeeded(text("the input '", spec.name, "' of '",
                               signature.name, "' is ", toString(spec),
                               "; give its sizes, as in --shape ", spec.name,
                               "=?,28,28, or in `shapes` from Python"),
                          spec.name);
      if (!isRead[index] && spec.shape &&
          (spec.dtype == DType::String ||
           llvm::is_contained(*spec.shape, kOpenSize)))
        spec.shape.reset();
    }
    return specs;
  }

  ArgumentSpec specOfArgument(const WholeProgram::Argument &argument) const {
    if (argument.variable) {
      const Tensor &value = snapshot.read(*argument.variable).tensor;
      return {value.dtype(), value.shape()};
    }
    const TensorSpec &input = inputs.specs[argument.input];
    ArgumentSpec spec{input.dtype, inputs.sizesOf(argument.input)};
    if (auto constant = constants.find(input.name); constant != constants.end())
      spec.value = signature.accept(argument.input, constant->second);
    return spec;
  }

  void lower() {
    std::vector<ArgumentSpec> specs;
    for (const WholeProgram::Argument &argument : program.arguments)
      specs.push_back(specOfArgument(argument));
    main = lowerToStableHLO(program.function, specs);
  }

  /// Throws an error that ends with how to fix the input of an open size.
  [[noreturn]] void askForSizes(const std::string &cause,
                                size_t openSize) const {
    size_t index = inputs.places[openSize].input;
    const std::string &name = inputs.specs[index].name;
    if (jax)
      fail(ErrorKind::Unsupported, cause, "; give '", name,
           "' a shape that is not symbolic");
    throw InputNeeded(text(cause, "; give the input's sizes, as in --shape ",
                           name, "=",
                           spell(fixedPart(inputs.sizesOf(index)), ","),
                           ", or in `shapes` from Python"),
                      name);
  }

  void lowerOrAskForSizes() {
    try {
      lower();
    } catch (const lowering::NeedsArguments &needs) {
      askForValue(needs);
    } catch (const Error &error) {
      lowering::rethrowIfTransient(error);
      // To print a size pins it, so other errors are not about the sizes.
      std::vector<OpenInputs::Pin> pins = inputs.pins();
      if (pins.empty())
        throw;
      askForSizes(text(error.what(), " (the open sizes were made up)"),
                  pins.front().openSize);
    }
  }

  [[noreturn]] void askForValue(const lowering::NeedsArguments &needs) const {
    const WholeProgram::Argument &first =
        program.arguments[needs.arguments.front()];
    if (first.variable)
      fail(ErrorKind::Unsupported, needs.what(),
           ", but depends on the variable '", first.variable->key,
           "'; make that a constant of the model");
    const std::string &input = signature.spec.inputs[first.input].name;
    throw InputNeeded(text(needs.what(),
                           "; give the input's value, as in --constant ", input,
                           "=VALUE, or in `constants` from Python"),
                      input);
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
    inputArguments.resize(oldInputs.size());
    for (auto [index, input, old] : llvm::enumerate(inputs.specs, oldInputs))
      if (input.shape && !constants.contains(input.name)) {
        inputArguments[index] =
            add(tensorType(builder.getContext(), input.dtype,
                           inputs.sizesOf(index)),
                old);
        exported.inputs.push_back(input);
      }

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
      argument.setType(emit.type(given->second, sizesOf(argument)));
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
    // The conditions on the sizes are not all known before the last pass.
    if (isOpen() && !jax) {
      std::ignore = main->insertArgument(
          main->getNumArguments(),
          tensorType(main->getContext(), DType::Int32, {}), {}, main->getLoc());
      sizeError = main->getArguments().back();
    }
    exported.errors = reportChecks(*main, sizeError);
    if (exported.errors.empty() && !sizeError)
      return;
    for (const TensorSpec &output : exported.outputs)
      require(output.name != kErrorOutput, ErrorKind::Unsupported, "'",
              signature.name, "' has an output named '", kErrorOutput,
              "', which is where an export reports its checks; rename it");
    exported.outputs.push_back({kErrorOutput, DType::Int32, Shape{}});
  }

  void requireNoPins() const {
    for (const auto &[openSize, cause] : inputs.pins())
      askForSizes(text(cause.empty() ? "the export" : cause, " needs ",
                       inputs.names[openSize],
                       " as a number, so that size cannot stay open in '",
                       signature.name, "'"),
                  openSize);
  }

  void leaveSizesOpen() {
    requireNoPins();
    if (jax)
      spellOutputSizes();
    makeDynamic(*main, inputs, inputArguments, sizeError, exported.errors);
    if (sizeError)
      std::ignore = main->eraseArgument(main->getNumArguments() - 1);
  }

  void spellOutputSizes() {
    std::vector<std::string> names;
    for (auto [input, axis] : inputs.places)
      names.push_back(
          text("inputs[",
               cast<BlockArgument>(inputArguments[input]).getArgNumber() -
                   exported.variables.size(),
               "][", axis, "]"));
    for (auto [output, value] : llvm::zip(
             exported.outputs, main->front().back().getOperands().drop_front(
                                   exported.updates.size())))
      for (auto [declared, size] :
           llvm::zip(output.shape.value_or(Shape()), sizesOf(value)))
        if (declared == kOpenSize)
          exported.openSizes.push_back(
              SizeSpace::current().toString(size, names));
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
    // Our verifiers know nothing of the dynamic forms.
    flags.assumeVerified(isOpen());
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
  OpenInputs inputs;
  OwningOpRef<func::FuncOp> main;
  /// The argument of each input, or null if it has none.
  SmallVector<Value> inputArguments;
  /// In an open bundle, an argument that stands for the error of the sizes.
  Value sizeError;
  PureFunction exported;
};

} // namespace

void prepareForExport(ModuleSignature &signature, const Variables &variables,
                      CancellationToken &cancellation, StringRef form) {
  auto isExportable = [&] {
    std::unique_lock lock = signature.compiled().lockContext();
    return signature.compiled().exportable() != nullptr;
  };
  if (!isExportable()) {
    std::string ops = listHostOps(
        splitOf(signature.compiled(), signature.spec.inputs, variables).first,
        2);
    fail(ErrorKind::Unsupported, form, " holds only compiled code, but '",
         signature.name, "' needs ",
         ops.empty() ? "strings\n" : "these host ops:\n", ops,
         "call it with `statelift run` or as signature(...) in Python, or do "
         "those steps outside the model");
  }
  signature.initialized(cancellation);
}

void lowerForLibrary(ModuleSignature &signature, State &snapshot,
                     const BundleOptions &options,
                     const std::optional<Shape> &samples,
                     function_ref<void(const LoweredSignature &)> compile) {
  std::unique_lock lock = signature.compiled().lockContext();
  Exporter(signature, *signature.compiled().exportable(), snapshot,
           options.shapes, options.constants, nullptr)
      .runForLibrary(samples, compile);
}

PureFunction exportSignature(ModuleSignature &signature, State &snapshot,
                             const NamedShapes &shapes,
                             const NamedTensors &constants,
                             const JaxDTypes *jax) {
  std::unique_lock lock = signature.compiled().lockContext();
  return Exporter(signature, *signature.compiled().exportable(), snapshot,
                  shapes, constants, jax)
      .run();
}

PureFunction exportDifferentiable(ModuleSignature &signature,
                                  const Variables &variables, State &snapshot,
                                  const NamedShapes &shapes,
                                  const NamedTensors &constants,
                                  const JaxDTypes &jax) {
  std::unique_ptr<MLIRContext> context = makeContext();
  WholeProgram program =
      differentiableProgram(signature.import(*context), variables);
  return Exporter(signature, program, snapshot, shapes, constants, &jax).run();
}

} // namespace statelift
