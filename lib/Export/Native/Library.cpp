#include "Export/Native/Library.h"

#include "Base/ProcessForks.h"
#include "Exec/Serialization.h"
#include "Export/Manifest.h"
#include "Export/Native/Archive.h"
#include "Export/Native/Header.h"
#include "Export/Native/ImageBuilder.h"
#include "Export/Native/UnusedKernels.h"
#include "Formats/Files.h"
#include "llvm/Support/FormatVariadic.h"

namespace fs = std::filesystem;
namespace json = llvm::json;

namespace statelift {
namespace {

using namespace native;

/// Returns the one object file of the library. It uses up the builder's image.
std::string objectOf(const Interface &interface, ImageBuilder &model,
                     const Runtime &runtime, const std::string &architecture) {
  ForkBarrier barrier;
  model.symbols.image = "model.image";
  Stubs stubs = stubsOf(interface, model.symbols);
  // The stubs run before the processor has been checked.
  std::string stubObject =
      engine::Processor{architecture}.compile(stubs.assembly);
  LinkJob job{.objects = {stubObject},
              .data = model.data,
              .exported = stubs.exported,
              .leftOut = unusedKernels(model.image),
              .standIn = "stateliftLeftOut"};
  llvm::append_range(job.objects, model.objects);
  llvm::append_range(job.objects, runtime.objects);
  std::string image = exec::serialize(std::move(model.image));
  job.data.push_back({model.symbols.image, image});
  return link(job);
}

json::Object describeFunctions(const Interface &interface) {
  json::Object signatures;
  for (const Function &function : interface.functions) {
    json::Object entry{
        {"symbol", function.symbol},
        {"arguments", describePorts({}, "input", function.inputs)},
        {"results", describePorts({}, "output", function.outputs)}};
    if (!function.sizesSymbol.empty())
      entry["sizes_symbol"] = function.sizesSymbol;
    signatures[exactName(function.signature)] = std::move(entry);
  }
  return signatures;
}

} // namespace

void writeLibrary(Module &module, State &state, const fs::path &folder,
                  const LibraryOptions &options,
                  CancellationToken &cancellation) {
  requireLibraryName(options.name);
  std::vector<engine::Processor> processors = [&] {
    ForkBarrier barrier;
    return engine::Processor::choose(options.target, options.cpu);
  }();
  const std::string &architecture = processors.front().architecture;
  Runtime runtime(architecture);
  std::vector<ModuleSignature *> chosen = chooseSignatures(module, options);
  requireReplaceable(folder, "library");

  for (ModuleSignature *signature : chosen)
    prepareForExport(*signature, module.schema.variables, cancellation,
                     "a library");
  std::unique_ptr<State> snapshot = state.snapshot(cancellation);
  std::vector<const Variable *> variables = exportedVariables(*snapshot);

  ImageBuilder model(*snapshot, variables, processors,
                     module.environment.options.threads);
  Interface interface{options.name};
  for (ModuleSignature *signature : chosen) {
    if (cancellation.isCancelled())
      throw Cancelled();
    interface.functions.push_back(model.add(*signature, options));
  }
  for (const Variable *variable : variables) {
    const Tensor &value = snapshot->read(*variable).tensor;
    for (const std::string &key : variable->keys)
      interface.variables.push_back({key, value.dtype(), value.shape()});
  }
  nameFunctions(interface);

  json::Value manifest =
      json::Object{{"format", kFormat},
                   {"library", options.name},
                   {"target", architecture},
                   {"variables", describeVariables(variables, *snapshot)},
                   {"signatures", describeFunctions(interface)}};
  LibraryFiles names(options.name);
  std::map<std::string, std::string> files{
      {kManifest, llvm::formatv("{0:2}\n", manifest)},
      {names.header, headerOf(interface)},
      {names.cmake, cmakeFileOf(options.name, names.archive)}};
  std::string object = objectOf(interface, model, runtime, architecture);
  replaceFolder(folder, [&](const fs::path &draft) {
    writeArchive(draft / names.archive, options.name + ".o", object);
    for (const auto &[name, contents] : files)
      writeFile(draft / name, [&](llvm::raw_ostream &os) { os << contents; });
  });
}

} // namespace statelift
