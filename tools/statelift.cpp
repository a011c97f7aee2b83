// The flags and the help of the statelift command. Exit status: 0 for success,
// 1 for a problem with the model or the inputs, and 2 for wrong usage.

#include "Inputs.h"
#include "Run.h"
#include "Serve.h"
#include "Text/Choices.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <fcntl.h>
#include <iostream>
#include <regex>
#include <unistd.h>

namespace statelift {
namespace {

using Strings = std::vector<std::string>;

constexpr int kWrongUsage = 2;

constexpr const char *kExamples = R"(Examples:
  statelift inspect examples/spirals
  statelift run examples/spirals --signature train --input steps=1000 --save-model trained
  statelift compile trained -o bundle --shape points=8,2

For a command's flags and more examples, put --help after its name.
Exit status: 0 success, 1 a problem with the model or the inputs, 2 wrong usage.)";

constexpr const char *kInspectExamples = R"(Examples:
  statelift inspect examples/spirals
  statelift inspect examples/spirals --json
  statelift inspect examples/spirals --dot > split.dot)";

constexpr const char *kCompileExamples = R"(Examples:
  statelift compile examples/spirals -o bundle
  statelift compile examples/spirals -o bundle --shape points=8,2
  statelift compile examples/spirals -o bundle --signature train --constant steps=100
  statelift compile examples/stream/denoiser -o denoiser --native --name denoiser)";

constexpr const char *kRunExamples = R"(Examples:
  statelift run examples/spirals --signature predict --input 'points=[[0.1, 0.2]]'
  statelift run examples/spirals --signature train --input steps=1000 --steps 5 --save-state state.npz
  statelift run examples/spirals --signature train --input steps=1000 --load-state state.npz --save-model trained)";

constexpr const char *kServeExamples = R"(Examples:
  statelift serve examples/spirals
  curl localhost:8501/v1/models/spirals:predict -d '{"signature_name": "predict", "instances": [[0.1, 0.2]]}'
  statelift serve /models/speech --host 0.0.0.0 --session-timeout 300)";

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
  // std::regex recurses on each character.
  constexpr size_t kMaxLength = 1000;
  if (sizes.size() > kMaxLength ||
      !std::regex_match(
          sizes,
          std::regex(
              R"( *[\[(]? *((\d{1,18}|\?)( *[,x] *(\d{1,18}|\?))* *,?)? *[\])]? *)")))
    throw CLI::ValidationError(
        "--shape", "'" + sizes + "' is not a shape, such as 8,28,28 or ?,32");
  std::regex oneSize(R"(\d+|\?)");
  Shape shape;
  for (std::sregex_iterator size(sizes.begin(), sizes.end(), oneSize), end;
       size != end; ++size)
    shape.push_back(size->str() == "?" ? kOpenSize : std::stoll(size->str()));
  return shape;
}

CLI::Option *addPath(CLI::App &command, const std::string &flag,
                     std::string &path, const std::string &form,
                     const std::string &help) {
  // An empty path, as from an unset shell variable, must not be mistaken for a
  // flag that was left out.
  return command.add_option(flag, path, help)
      ->type_name(form)
      ->check([](const std::string &given) {
        return given.empty() ? "the path is empty" : "";
      });
}

/// Returns whether all of the text is a number of that type.
template <typename Number>
bool readNumber(const std::string &given, Number &number) {
  const char *end = given.data() + given.size();
  auto [stop, error] = std::from_chars(given.data(), end, number);
  return stop == end && error == std::errc();
}

template <typename Count>
void addCount(CLI::App &command, const std::string &flag, Count &count,
              const std::string &help) {
  auto parse = [flag, &count](const std::string &given) {
    if (!readNumber(given, count) || count < 1)
      throw CLI::ValidationError(
          flag, "'" + given + "' is not a count, such as 1 or 1000");
  };
  command.add_option_function<std::string>(flag, parse, help)->type_name("N");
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
  Model open(const LoadOptions &options = {}) const {
    return Model(path, addedTo(options));
  }

  LoadOptions addedTo(LoadOptions options) const {
    options.tags = tags;
    options.feeds = parsePairs("--feed", feeds);
    options.fetches = parsePairs("--fetch", fetches);
    return options;
  }

  std::string path;
  Strings tags, feeds, fetches;
};

CLI::App &addCommand(CLI::App &app, const std::string &name,
                     const std::string &help, const std::string &examples,
                     ModelArguments &model) {
  CLI::App &command = *app.add_subcommand(name, help)->footer(examples);
  command
      .add_option("MODEL", model.path,
                  "A SavedModel, a folder of its numbered versions, a frozen "
                  "graph, or a .mlir file")
      ->type_name("")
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

/// Adds the flags that say how the engine runs a model.
void addEngineFlags(CLI::App &command, LoadOptions &options) {
  addCount(command, "--threads", options.threads,
           "The most threads for a call to use (default: one for each core)");
  command
      .add_option_function<std::string>(
          "--precision",
          [&options](const std::string &name) {
            options.precision =
                name == "bfloat16" ? Precision::BFloat16 : Precision::Float32;
          },
          "What large products may round their factors to (default: float32)")
      ->check(CLI::IsMember({"float32", "bfloat16"}))
      ->option_text("float32|bfloat16");
}

struct Inspect {
  explicit Inspect(CLI::App &app) {
    CLI::App &command = addCommand(app, "inspect",
                                   "Show a model's signatures and functions, "
                                   "what runs where, and its variables",
                                   kInspectExamples, source);
    command.add_flag("--dot", dot, "Draw the split for Graphviz")
        ->excludes(command.add_flag("--json", json, "Print JSON"));
    command.callback([this] {
      if (std::optional<std::string> ends =
              source.feeds.empty() && source.fetches.empty() && !dot
                  ? describeFrozenGraph(source.path, json)
                  : std::nullopt) {
        std::cout << *ends;
        return;
      }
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
    CLI::App &command =
        addCommand(app, "compile",
                   "Write a model as a bundle of StableHLO, or as a C library",
                   kCompileExamples, source);
    addPath(command, "-o,--output", folder, "DIR", "The folder to write")
        ->required();
    addRepeated(command, "--signature", signatures, "NAME",
                "One to compile (default: all)");
    addRepeated(command, "--shape", shapes, "INPUT=8,28,28",
                "Fixes the sizes of an input; a ? stays open");
    addRepeated(command, "--constant", constants, "INPUT=VALUE",
                "An input to compile in");
    CLI::Option *native = command.add_flag(
        "--native", isNative, "Write a C library that needs nothing of ours");
    auto addChoice = [&](const char *flag, std::string &value, const char *form,
                         const char *help) {
      command.add_option(flag, value, help)->type_name(form)->needs(native);
    };
    addChoice("--name", library.name, "NAME",
              "What the library's names begin with (default: model)");
    addChoice("--target", library.target, "ARCH",
              "x86_64 or aarch64 (default: this machine's)");
    addChoice("--cpu", library.cpu, "CPU",
              "The one processor to compile for, such as haswell or native");
    command.callback([this] { run(); });
  }

  void run() const {
    LibraryOptions options = library;
    options.signatures = signatures;
    for (const auto &[name, sizes] : parsePairs("--shape", shapes))
      options.shapes[name] = parseShape(sizes);
    for (const auto &[name, value] : parsePairs("--constant", constants))
      options.constants[name] = parseValue(name, value);
    if (isNative)
      return source.open().writeLibrary(folder, options);
    for (const std::string &note : source.open().writeBundle(folder, options))
      std::cerr << "note: " << note << "\n";
  }

  ModelArguments source;
  std::string folder;
  Strings signatures, shapes, constants;
  bool isNative = false;
  LibraryOptions library;
};

struct Run {
  explicit Run(CLI::App &app) {
    CLI::App &command =
        addCommand(app, "run", "Call a signature on the native engine",
                   kRunExamples, source);
    command
        .add_option("--signature", options.signature,
                    "A signature or a saved function (default: the only one, "
                    "or serving_default)")
        ->type_name("NAME");
    addRepeated(command, "--input", pairs, "NAME=FILE.npy|VALUE",
                "An input; VALUE is a number, a string, a nested list, or "
                "@FILE for a file's bytes");
    addPath(command, "--inputs", options.inputs, "FILE.npz", "Inputs by name");
    addPath(command, "--outputs", options.outputs, "FILE.npz",
            "Where to write the last step's outputs");
    addCount(command, "--steps", options.steps,
             "How many calls to make, with the same inputs");
    addPath(command, "--load-state", options.loadState, "FILE",
            "Start from the state in a .safetensors or .npz file");
    addPath(command, "--save-state", options.saveState, "FILE",
            "Write the final state as a .safetensors or .npz file");
    addPath(command, "--save-model", options.saveModel, "DIR",
            "Write a SavedModel with the final variables and tables");
    addEngineFlags(command, loading);
    command.add_flag("--profile", options.profile,
                     "Show the time that each kernel took");
    addPath(command, "--trace", options.trace, "FILE.json",
            "Where to write a Chrome trace");
    command.callback([this, &command] {
      requireDistinctPaths(command);
      options.values = parsePairs("--input", pairs);
      loading.profile = options.profile;
      loading.trace = !options.trace.empty();
      Model model = source.open(loading);
      runSteps(model, options);
    });
  }

  /// Refuses flags that name the same path, since one file would be lost. The
  /// saved state may replace the loaded one, and the outputs may replace the
  /// inputs.
  static void requireDistinctPaths(const CLI::App &command) {
    std::map<std::filesystem::path, std::string> flagOf;
    for (const char *flag : {"--load-state", "--save-state", "--save-model",
                             "--outputs", "--trace"}) {
      for (const std::string &given : command.get_option(flag)->results()) {
        std::error_code error;
        std::filesystem::path path = std::filesystem::weakly_canonical(
            std::filesystem::absolute(given), error);
        auto [earlier, isNew] = flagOf.try_emplace(path, flag);
        if (!error && !isNew && std::string_view(flag) != "--save-state")
          throw CLI::ValidationError(flag, "'" + given + "' is given to " +
                                               earlier->second +
                                               " too; choose another path");
      }
    }
  }

  ModelArguments source;
  RunOptions options;
  Strings pairs;
  LoadOptions loading;
};

struct Serve {
  explicit Serve(CLI::App &app)
      : command(addCommand(app, "serve",
                           "Answer TensorFlow Serving's REST and gRPC "
                           "requests, with a state for each client",
                           kServeExamples, source)) {
    addName("--name", options.name,
            "The model's name in requests (default: its folder's)");
    command
        .add_option("--host", options.host,
                    "The address to listen on (default: " + options.host + ")")
        ->type_name("ADDRESS");
    addNumber("--port", options.port, "The REST port; 0 picks a free one", 0,
              UINT16_MAX);
    addNumber("--grpc-port", options.grpcPort, "The gRPC port, likewise", 0,
              UINT16_MAX);
    addRepeated(command, "--allow-host", options.allowedHosts, "NAME",
                "A name by which a proxy calls a server on loopback");
    addName("--replica", options.replica,
            "What each session's ID starts with, for a load balancer");
    addPath(command, "--load-state", options.loadState, "FILE",
            "Start the shared state from a .safetensors or .npz file");
    addPath(command, "--save-state", options.saveState, "FILE",
            "Write the shared state to such a file at SIGTERM");
    addEngineFlags(command, options.loading);
    addLimits();
    command.callback([this] {
      options.model = source.path;
      options.loading = source.addedTo(options.loading);
      runServer(options);
    });
  }

  void addLimits() {
    constexpr double kLeastSeconds = 0.01, kMostSeconds = 1e8;
    constexpr int kMostMegabytes = 2047;
    addCount(command, "--workers", options.workers,
             "The most calls to run at once (default: four for each core, and "
             "at least 16)");
    addNumber("--max-queue", options.maxQueue,
              "The most requests to wait for one state, or for a worker", 0,
              INT32_MAX);
    addNumber("--max-connections", options.maxConnections,
              "The most connections to each port", 1, INT32_MAX);
    addNumber("--max-sessions", options.maxSessions, "The most open sessions",
              0, INT32_MAX);
    addNumber("--max-body-mb", options.maxBodyMegabytes,
              "The largest request, in MiB", 1, kMostMegabytes);
    addNumber("--timeout", options.timeoutSeconds,
              "The seconds that a request may wait and run", kLeastSeconds,
              kMostSeconds);
    addNumber("--session-timeout", options.sessionTimeoutSeconds,
              "The seconds after which an idle session ends", kLeastSeconds,
              kMostSeconds);
    addNumber("--poll", options.pollSeconds,
              "The seconds between looks for a new version", kLeastSeconds,
              kMostSeconds);
  }

  template <typename Number>
  void addNumber(const std::string &flag, Number &number,
                 const std::string &help, std::type_identity_t<Number> least,
                 std::type_identity_t<Number> most) {
    using CLI::detail::to_string;
    auto parse = [=, &number](const std::string &given) {
      if (!readNumber(given, number) || !(number >= least && number <= most))
        throw CLI::ValidationError(
            flag, "'" + given + "' is not a number from " + to_string(least) +
                      " to " + to_string(most));
    };
    command
        .add_option_function<std::string>(
            flag, parse, help + " (default: " + to_string(number) + ")")
        ->type_name("N");
  }

  void addName(const std::string &flag, std::string &name,
               const std::string &help) {
    command.add_option(flag, name, help)
        ->type_name("NAME")
        ->check([](const std::string &given) {
          return !given.empty() && std::ranges::all_of(given, serve::suitsName)
                     ? ""
                     : "use only letters, digits, '.', '_' and '-'";
        });
  }

  ModelArguments source;
  CLI::App &command;
  serve::Options options;
};

/// Returns a message about the first argument that `command` did not recognize,
/// or an empty optional if there is none.
std::optional<std::string> explainUnknown(const CLI::App &command) {
  Strings unknown = command.remaining();
  std::erase(unknown, "--");
  if (unknown.empty())
    return std::nullopt;
  // A mistyped flag is reported first, since its value is then unrecognized
  // too, or is taken for MODEL.
  auto flag = std::ranges::find_if(
      unknown, [](const std::string &each) { return each.starts_with('-'); });
  Strings known;
  for (const CLI::App *each : command.get_subcommands({}))
    known.push_back(each->get_name());
  if (!known.empty() && flag != unknown.begin())
    return "there is no command '" + unknown.front() + "'; " +
           offerChoices(unknown.front(), known, "commands");
  if (flag == unknown.end())
    return "'" + unknown.front() +
           "' follows no flag; give each value a flag of its own, and quote "
           "what has spaces";
  known.clear();
  for (const CLI::Option *option : command.get_options())
    for (const std::string &name : option->get_lnames())
      known.push_back("--" + name);
  std::string name = flag->substr(0, flag->find('='));
  return "'" + command.get_name() + "' has no flag '" + name + "'; " +
         offerChoices(name, known, "flags");
}

int reportUsage(const CLI::App &app, const CLI::ParseError &error) {
  std::vector<CLI::App *> chosen = app.get_subcommands();
  std::optional<std::string> unknown = explainUnknown(app);
  if (!unknown && chosen.empty() &&
      dynamic_cast<const CLI::RequiredError *>(&error)) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  if (!unknown && !chosen.empty())
    unknown = explainUnknown(*chosen.front());
  std::cerr << "error: " << unknown.value_or(error.what())
            << "\nFor help, run: statelift "
            << (chosen.empty() ? "" : chosen.front()->get_name() + " ")
            << "--help\n";
  return kWrongUsage;
}

int runCommand(int argc, char **argv) {
  CLI::App app(
      "Compiles and runs stateful TensorFlow models, without TensorFlow.",
      "statelift");
  app.set_version_flag("--version", "statelift " STATELIFT_VERSION);
  app.footer(kExamples);
  app.require_subcommand(1);
  Inspect inspect(app);
  Run run(app);
  Compile compile(app);
  Serve serve(app);
  std::string helpFlag = "--help";
  if (argc > 1 && std::string_view(argv[1]) == "help")
    argv[1] = helpFlag.data();
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    app.exit(request);
  } catch (const CLI::ParseError &error) {
    return reportUsage(app, error);
  }
  if (!std::cout.flush())
    throw Error("cannot write to standard output");
  return 0;
}

/// Makes a failed write return an error, instead of ending the process with a
/// signal.
void guardWrites() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A closed standard stream is reopened, or the next file to be opened would
  // take its descriptor.
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", O_RDONLY);
}

} // namespace
} // namespace statelift

int main(int argc, char **argv) {
  statelift::guardWrites();
  try {
    return statelift::runCommand(argc, argv);
  } catch (const std::bad_alloc &) {
    std::cerr << "error: there is not enough memory\n";
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << "\n";
  }
  return 1;
}
