#include "Inspect/DescribeGraph.h"

#include "Inspect/Describe.h"
#include "SavedModel/ModelFile.h"
#include "Text/Utf8.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace fs = std::filesystem;
namespace json = llvm::json;

namespace statelift {
namespace {

std::string quoteForShell(StringRef word) {
  auto isPlain = [](char c) {
    return llvm::isAlnum(c) || StringRef("_-./:=,").contains(c);
  };
  return llvm::all_of(word, isPlain)
             ? word.str()
             : text("'", llvm::join(llvm::split(word, '\''), "'\\''"), "'");
}

/// Makes distinct names for tensors, which serve as keywords and as file names.
class Names {
public:
  std::string add(StringRef tensor) {
    tensor.consume_back(":0");
    std::string name = tensor.str();
    std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
    for (std::string stem = name; !taken.insert(name).second;)
      name = text(stem, "_", ++numClashes);
    return name;
  }

private:
  llvm::StringSet<> taken;
  int numClashes = 0;
};

std::string commandFor(const fs::path &path, const proto::MetaGraph &meta,
                       const GraphEnds &graph) {
  std::vector<std::string> words{"statelift", "run", path.native()};
  if (const auto &tags = meta.meta_info_def().tags(); !tags.empty())
    llvm::append_values(words, "--tags", llvm::join(tags, ","));
  Names names;
  for (const GraphEnds::Port &placeholder : graph.placeholders)
    if (placeholder.mustBeFed) {
      std::string name = names.add(placeholder.spec.name);
      llvm::append_values(words, "--feed",
                          text(name, "=", placeholder.spec.name), "--input",
                          text(name, "=", name, ".npy"));
    }
  for (const GraphEnds::Port &end : graph.ends)
    llvm::append_values(words, "--fetch",
                        text(names.add(end.spec.name), "=", end.spec.name));
  return llvm::join(llvm::map_range(words, quoteForShell), " ");
}

json::Object jsonOf(ArrayRef<GraphEnds::Port> ports) {
  json::Object all;
  for (const GraphEnds::Port &port : ports) {
    json::Object entry = toJson(port.spec.dtype, port.spec.shape);
    entry["op"] = escapeNonUtf8(port.op);
    all[escapeNonUtf8(port.spec.name)] = std::move(entry);
  }
  return all;
}

} // namespace

GraphDescription::GraphDescription(const fs::path &path,
                                   const proto::MetaGraph &meta)
    : graph(findGraphEnds(meta.graph_def().node())),
      command(graph.ends.empty() ? "" : commandFor(path, meta, graph)) {}

std::string GraphDescription::toText() const {
  std::string result;
  auto list = [&](StringRef title, ArrayRef<GraphEnds::Port> ports) {
    result += text(ports.empty() ? "no " : "", title, "\n");
    for (const GraphEnds::Port &port : ports)
      result +=
          text("  ", port.spec.name, ": ", toString(port.spec),
               port.op == "Placeholder" ? "" : " (" + port.op + ")", "\n");
  };
  list("placeholders", graph.placeholders);
  list("ends", graph.ends);
  return command.empty() ? result
                         : text(result, "to run it\n  ", command, "\n");
}

json::Object GraphDescription::toJson() const {
  return json::Object{{"placeholders", jsonOf(graph.placeholders)},
                      {"ends", jsonOf(graph.ends)},
                      {"command", command.empty() ? json::Value(nullptr)
                                                  : escapeNonUtf8(command)}};
}

std::optional<std::string> describeGraphFile(const fs::path &path,
                                             bool asJson) {
  fs::path file = findModelFile(path);
  if (isSavedModelFile(file) || hasExtension(file, ".mlir"))
    return std::nullopt;
  proto::MetaGraph meta;
  try {
    *meta.mutable_graph_def() = readFrozenGraph(file);
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::DamagedFile)
      throw;
  }
  if (meta.graph_def().node().empty())
    return std::nullopt;
  GraphDescription description(path, meta);
  return asJson ? llvm::formatv("{0:2}\n", json::Value(description.toJson()))
                : description.toText();
}

} // namespace statelift
