#include "Driver/Module.h"

#include "Base/Machine.h"
#include "Text/Choices.h"
#include "llvm/Support/Process.h"

namespace statelift {
namespace {

bool isSet(StringRef variable) {
  return llvm::sys::Process::GetEnv(variable).has_value();
}

int threadsFor(const LoadOptions &options) {
  require(options.threads >= 0, "the number of threads cannot be ",
          options.threads);
  return options.threads > 0 ? options.threads : usableCores();
}

std::vector<std::string> namesOf(ArrayRef<TensorSpec> specs) {
  auto names = llvm::map_range(specs, std::mem_fn(&TensorSpec::name));
  return {names.begin(), names.end()};
}

/// Returns the end of the message about a name that the model lacks.
std::string offerEntryPoints(const Source &source, std::string_view given) {
  std::vector<std::string> signatures = source.signatureNames();
  std::vector<std::string> functions = source.functionNames();
  llvm::erase_if(functions, [&](const std::string &name) {
    return llvm::is_contained(signatures, name);
  });
  if (functions.empty())
    return offerChoices(given, signatures, "signatures");
  return text(signatures.empty()
                  ? ""
                  : offerChoices(given, signatures, "signatures") + "; ",
              offerChoices(given, functions, "functions"));
}

} // namespace

ModuleSignature::ModuleSignature(Module &module, std::string signatureName)
    : name(std::move(signatureName)), spec(module.source->signature(name)),
      module(module) {}

size_t ModuleSignature::indexOf(std::string_view input) const {
  auto found = std::ranges::find(spec.inputs, input, &TensorSpec::name);
  if (found == spec.inputs.end())
    fail("the signature '", name, "' has no input '", input, "'; ",
         offerChoices(input, namesOf(spec.inputs), "inputs"));
  return found - spec.inputs.begin();
}

Tensor ModuleSignature::accept(size_t index, Tensor value) const {
  const TensorSpec &input = spec.inputs[index];
  if (!value) {
    auto given = spec.defaults.find(input.name);
    if (given == spec.defaults.end())
      fail("the signature '", name, "' needs the input '", input.name, "', a ",
           toString(input), "; its inputs are ",
           quotedList(namesOf(spec.inputs)));
    value = given->second;
  }
  if (value.dtype() == input.dtype && input.admits(value.shape()))
    return value;
  return input.fit(value, text("the input '", input.name, "' of '", name, "'"));
}

OwningOpRef<ModuleOp> ModuleSignature::import(MLIRContext &context) const {
  return module.source->import(name, context);
}

CompiledSignature &ModuleSignature::compiled() {
  std::scoped_lock lock(importMutex);
  if (!imported)
    imported.emplace([&](MLIRContext &context) { return import(context); },
                     module.environment);
  return *imported;
}

CompiledSignature &
ModuleSignature::initialized(CancellationToken &cancellation) {
  if (!isInitialized) {
    compiled();
    module.source->initializeFor(name, module.initializerRunner(cancellation),
                                 cancellation);
    isInitialized = true;
  }
  return *imported; // NOLINT(bugprone-unchecked-optional-access)
}

Module::Use::Use(Module &module)
    : entry(module.gate), cancellation(module.shouldStop) {
  require(!module.gate.isAbandoned(),
          "another thread was in the middle of a long use of the model when "
          "this process was forked, so its state here may be half written; "
          "load the model again, or fork between calls");
  require(!entry.isNested(),
          "the model cannot be used from within one of its own calls, as by a "
          "signal handler; set a flag there, and act on it after the call");
}

Module::Module(const std::filesystem::path &path, const LoadOptions &options)
    : environment{
          .options = {.threads = threadsFor(options),
                      .profile = options.profile ? &profile.emplace() : nullptr,
                      .trace = options.trace ? &trace.emplace() : nullptr},
          .allowsBFloat16 = options.precision == Precision::BFloat16,
          .testsOpenSizes = isSet("STATELIFT_TEST_OPEN_SIZES"),
          .logsCompiles = isSet("STATELIFT_LOG_COMPILES"),
          .chains = !isSet("STATELIFT_NO_CHAINS")},
      source(Source::open(path, options, schema, makeContext)),
      shouldStop(options.shouldStop) {
  Use use(*this);
  source->initializeAtLoad(initializerRunner(use.cancellation),
                           use.cancellation);
}

ModuleSignature &Module::signature(std::string_view name) {
  std::scoped_lock lock(signaturesMutex);
  if (auto found = signatures.find(name); found != signatures.end())
    return found->second;
  std::vector<std::string> names = source->signatureNames();
  const SavedModel *saved = source->savedModel();
  if (!llvm::is_contained(names, name) && !(saved && saved->findTrace(name)))
    fail("the model has no signature '", name, "'; ",
         offerEntryPoints(*source, name));
  return signatures.try_emplace(std::string(name), *this, std::string(name))
      .first->second;
}

void Module::requireSignatures() const {
  if (!source->signatureNames().empty())
    return;
  std::vector<std::string> functions = source->functionNames();
  fail("the model has no signatures; ",
       functions.empty() ? "pass some to tf.saved_model.save"
                         : "name a function in place of one; " +
                               offerChoices("", functions, "functions"));
}

void Module::declareStateOf(StringRef name, MLIRContext &context) {
  try {
    source->import(name, context);
  } catch (const Error &error) {
    // A signature that cannot be imported cannot be called, and so has no
    // state.
    if (error.kind() == ErrorKind::OutOfMemory)
      throw;
  }
}

void Module::declareStateOfFunctions(CancellationToken &cancellation) {
  if (areFunctionsDeclared)
    return;
  std::unique_ptr<MLIRContext> context = makeContext();
  for (const std::string &path : source->functionNames())
    if (std::optional<SavedFunction> function = source->findFunction(path))
      for (const SavedTrace &trace : function->traces)
        declareStateOf(trace.name, *context);
  source->initializeState(initializerRunner(cancellation), cancellation);
  areFunctionsDeclared = true;
}

void Module::completeSchema(CancellationToken &cancellation) {
  if (isSchemaComplete)
    return;
  std::unique_ptr<MLIRContext> context = makeContext();
  for (const std::string &name : source->signatureNames())
    declareStateOf(name, *context);
  source->initializeState(initializerRunner(cancellation), cancellation);
  isSchemaComplete = true;
}

// What an initializer leaves is how every state starts. So a reset need not run
// it again, and it never overwrites what was loaded or assigned before it ran.
std::function<void(Source::Import)>
Module::initializerRunner(CancellationToken &cancellation) {
  return [this, &cancellation](Source::Import import) {
    State scratch(schema);
    CompiledSignature(import, environment).call(scratch, {}, {}, cancellation);
    scratch.publishAsStart();
  };
}

} // namespace statelift
