// The statelift command. Exit status: 0 for success, 1 for a problem with the
// model or the inputs, and 2 for wrong usage.

#include "Model/Model.h"
#include "ProgressBar.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <regex>

namespace statelift {
namespace {

using Strings = std::vector<std::string>;

/// Splits each `NAME=VALUE`.
std::map<std::string, std::string> parsePairs(const std::string &flag,
                                              const Strings &pairs) {
  std::map<std::string, std::string> values;
  for (const std::string &pair : pairs) {
    size_t equals = pair.find('=');
    if (equals == std::string::npos)
      throw CLI::ValidationError(flag, "'" + pair +
                                           "' is not of the form NAME=VALUE");
    if (!values.try_emplace(pair.substr(0, equals), pair.substr(equals + 1))
             .second)
      throw CLI::ValidationError(flag, "'" + pair.substr(0, equals) +
                                           "' is given twice");
  }
  return values;
}

Shape parseShape(const std::string &sizes) {
  if (!std::regex_match(
          sizes,
          std::regex(
              R"( *[\[(]? *(\d{1,18}( *[,x] *\d{1,18})* *,?)? *[\])]? *)")))
    throw CLI::ValidationError(
        "--shape", "'" + sizes + "' is not a shape, such as 8,28,28");
  std::regex digits(R"(\d+)");
  Shape shape;
  for (std::sregex_iterator size(sizes.begin(), sizes.end(), digits), end;
       size != end; ++size)
    shape.push_back(std::stoll(size->str()));
  return shape;
}

Tensor parseValue(const std::string &name, const std::string &value) {
  try {
    std::error_code ignored;
    bool isFile = value.ends_with(".npy") ||
                  std::filesystem::is_regular_file(value, ignored);
    return isFile ? readNpy(value) : parseTensor(value);
  } catch (const Error &error) {
    throw Error("the input '" + name + "': " + error.what());
  }
}

CLI::Option *addRepeated(CLI::App &command, const std::string &flag,
                         Strings &values, const std::string &form,
                         const std::string &help) {
  return command.add_option(flag, values, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

/// The arguments that say which model to open, and how.
struct ModelArguments {
  Model open(LoadOptions options = {}) const {
    options.tags = tags;
    options.feeds = parsePairs("--feed", feeds);
    options.fetches = parsePairs("--fetch", fetches);
    return Model(path, options);
  }

  std::string path;
  Strings tags, feeds, fetches;
};

CLI::App &addCommand(CLI::App &app, const std::string &name,
                     const std::string &help, ModelArguments &model) {
  CLI::App &command = *app.add_subcommand(name, help);
  command
      .add_option("MODEL", model.path,
                  "A SavedModel folder, a frozen graph, or a .mlir file")
      ->required();
  addRepeated(command, "--tags", model.tags, "TAG,TAG",
              "Which of the model's graphs to use (default: serve)")
      ->delimiter(',');
  addRepeated(command, "--feed", model.feeds, "NAME=TENSOR",
              "An input of a frozen or TensorFlow 1 graph");
  addRepeated(command, "--fetch", model.fetches, "NAME=TENSOR",
              "An output of such a graph");
  return command;
}

struct Inspect {
  explicit Inspect(CLI::App &app) {
    CLI::App &command = addCommand(
        app, "inspect",
        "Show a model's signatures, what runs where, and its variables",
        source);
    command.add_flag("--dot", dot, "Draw the split for Graphviz")
        ->excludes(command.add_flag("--json", json, "Print JSON"));
    command.callback([this] {
      Model model = source.open();
      std::cout << (dot ? model.draw() : model.describe(json));
    });
  }

  ModelArguments source;
  bool json = false;
  bool dot = false;
};

struct Compile {
  explicit Compile(CLI::App &app) {
    CLI::App &command = addCommand(
        app, "compile", "Write a model as a bundle of StableHLO", source);
    command.add_option("-o,--output", folder, "The bundle's folder")
        ->type_name("DIR")
        ->required();
    addRepeated(command, "--signature", signatures, "NAME",
                "One to compile (default: all)");
    addRepeated(command, "--shape", shapes, "INPUT=8,28,28",
                "The shape of an input");
    addRepeated(command, "--constant", constants, "INPUT=VALUE",
                "An input to compile in");
    command.callback([this] { run(); });
  }

  void run() const {
    BundleOptions options{signatures};
    for (const auto &[name, sizes] : parsePairs("--shape", shapes))
      options.shapes[name] = parseShape(sizes);
    for (const auto &[name, value] : parsePairs("--constant", constants))
      options.constants[name] = parseValue(name, value);
    for (const std::string &warning :
         source.open().writeBundle(folder, options))
      std::cerr << "warning: " << warning << "\n";
  }

  ModelArguments source;
  std::string folder;
  Strings signatures, shapes, constants;
};

struct Run {
  explicit Run(CLI::App &app) {
    CLI::App &command =
        addCommand(app, "run", "Call a signature on the native engine", source);
    command
        .add_option("--signature", name,
                    "Default: the only one, or serving_default")
        ->type_name("NAME");
    addRepeated(command, "--input", pairs, "NAME=FILE.npy|VALUE",
                "An input; VALUE is a JSON number or list");
    command.add_option("--inputs", inputsFile, "Inputs by name")
        ->type_name("FILE.npz");
    command
        .add_option("--outputs", outputsFile,
                    "Where to write the last step's outputs")
        ->type_name("FILE.npz");
    command
        .add_option("--steps", steps,
                    "How many calls to make, with the same inputs")
        ->type_name("N")
        ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""));
    command
        .add_option("--threads", threads,
                    "The most threads to use (default: one for each core)")
        ->type_name("N")
        ->check(CLI::Range(1, INT_MAX).description(""));
    command.add_flag("--profile", profile,
                     "Show the time that each kernel took");
    command.add_option("--trace", traceFile, "Where to write a Chrome trace")
        ->type_name("FILE.json");
    command.callback([this] { run(); });
  }

  void run() const {
    std::map<std::string, std::string> given = parsePairs("--input", pairs);
    Model model = source.open(
        {.threads = threads, .profile = profile, .trace = !traceFile.empty()});
    Signature &signature =
        name ? model.signature(*name) : model.defaultSignature();
    NamedTensors inputs =
        inputsFile.empty() ? NamedTensors() : readNpz(inputsFile);
    for (const auto &[input, value] : given)
      inputs[input] = parseValue(input, value);

    constexpr int64_t kMaxReports = 10;
    int64_t period = (steps - 1) / kMaxReports + 1;
    NamedTensors outputs;
    ProgressBar progress(steps);
    for (int64_t step = 1; step <= steps; ++step) {
      outputs = signature.call(inputs);
      if (step == 1 || step == steps || step % period == 0) {
        progress.erase();
        report(step, outputs);
      }
      progress.show(step);
    }
    if (!outputsFile.empty())
      writeNpz(outputsFile, outputs);
    if (!traceFile.empty())
      model.writeTrace(traceFile);
    if (profile)
      std::cout << model.profile();
  }

  void report(int64_t step, const NamedTensors &outputs) const {
    for (const auto &[output, tensor] : outputs) {
      if (steps > 1)
        std::cout << "step "
                  << std::setw(static_cast<int>(std::to_string(steps).size()))
                  << step << "  ";
      std::cout << output << " = " << formatTensor(tensor) << "\n";
    }
    std::cout.flush();
  }

  ModelArguments source;
  std::string inputsFile, outputsFile, traceFile;
  std::optional<std::string> name;
  Strings pairs;
  int64_t steps = 1;
  int threads = 0;
  bool profile = false;
};

int runCommand(int argc, char **argv) {
  CLI::App app(
      "Compiles and runs stateful TensorFlow models, without TensorFlow.",
      "statelift");
  app.set_version_flag("--version", "statelift " STATELIFT_VERSION);
  app.require_subcommand(1);
  Inspect inspect(app);
  Compile compile(app);
  Run run(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return 0;
}

} // namespace
} // namespace statelift

int main(int argc, char **argv) {
  try {
    return statelift::runCommand(argc, argv);
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
}
