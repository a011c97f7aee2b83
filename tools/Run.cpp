#include "Run.h"

#include "Inputs.h"
#include "ProgressBar.h"

#include <iomanip>

namespace statelift {
namespace {

/// A file or folder that the run writes at its end.
struct Target {
  std::function<void(const std::string &)> check, write;
  std::string path;
};

void report(int64_t step, int64_t steps, const NamedTensors &outputs) {
  for (const auto &[output, tensor] : outputs) {
    if (steps > 1)
      std::cout << "step "
                << std::setw(static_cast<int>(std::to_string(steps).size()))
                << step << "  ";
    std::cout << output << " = " << formatTensor(tensor) << "\n";
  }
  std::cout.flush();
}

/// Returns the outputs of the last call. Unless `mustFinish` is set, it stops
/// early once standard output is closed.
NamedTensors callRepeatedly(Signature &signature, const NamedTensors &inputs,
                            int64_t steps, bool mustFinish) {
  constexpr int64_t kMaxReports = 10;
  int64_t period = (steps - 1) / kMaxReports + 1;
  NamedTensors outputs;
  ProgressBar progress(steps);
  for (int64_t step = 1; step <= steps && (std::cout || mustFinish); ++step) {
    try {
      outputs = signature.call(inputs);
    } catch (const Error &error) {
      if (step == 1)
        throw;
      throw Error("step " + std::to_string(step) + ": " + error.what(),
                  error.kind());
    }
    if (step == 1 || step == steps || step % period == 0) {
      progress.erase();
      report(step, steps, outputs);
    }
    progress.show(step);
  }
  return outputs;
}

void writeAll(const std::vector<Target> &targets) {
  std::string problems;
  for (const Target &target : targets) {
    try {
      target.write(target.path);
    } catch (const std::exception &error) {
      problems +=
          (problems.empty() ? "" : "\nerror: ") + std::string(error.what());
    }
  }
  if (!problems.empty())
    throw Error(problems);
}

} // namespace

void runSteps(Model &model, const RunOptions &options) {
  NamedTensors outputs;
  // The model goes first, since it replaces a folder that may hold the others.
  std::vector<Target> targets{
      {[&](auto &path) { model.checkSave(path); },
       [&](auto &path) { model.save(path); }, options.saveModel},
      {[&](auto &path) { model.checkSaveState(path); },
       [&](auto &path) { model.saveState(path); }, options.saveState},
      {checkWritable, [&](auto &path) { writeNpz(path, outputs); },
       options.outputs},
      {checkWritable, [&](auto &path) { model.writeTrace(path); },
       options.trace}};
  std::erase_if(targets,
                [](const Target &target) { return target.path.empty(); });
  for (const Target &target : targets)
    target.check(target.path);

  Signature &signature = options.signature ? model.signature(*options.signature)
                                           : model.defaultSignature();
  NamedTensors inputs = gatherInputs(signature, options.inputs, options.values);
  std::set<std::string> literals;
  for (const auto &[input, value] : options.values)
    if (!value.ends_with(".npy"))
      literals.insert(input);
  Signature &trace = signature.chooseTrace(inputs, literals);
  if (!options.loadState.empty())
    model.loadState(options.loadState);
  outputs = callRepeatedly(trace, inputs, options.steps,
                           /*mustFinish=*/!targets.empty());
  if (options.profile)
    std::cout << model.profile();
  writeAll(targets);
}

} // namespace statelift
