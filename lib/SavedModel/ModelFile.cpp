#include "SavedModel/ModelFile.h"

#include "Base/Limits.h"
#include "Dialect/TF/Ops.h"
#include "Formats/Files.h"
#include "Formats/Folder.h"
#include "SavedModel/Gradients/SymbolicGradients.h"
#include "SavedModel/Graph/FunctionsAsOps.h"
#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Graph/Structures.h"
#include "SavedModel/GraphEnds.h"
#include "Text/Choices.h"
#include "Text/Llvm.h"
#include "llvm/ADT/StringExtras.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

namespace fs = std::filesystem;

namespace statelift {
namespace {

/// The GraphDef version of TensorFlow 2.22, from which our table of ops is
/// generated.
constexpr int kGraphVersion = 2474;

/// Keeps the first error, and drops the warning about each field that we skip.
struct FirstError : google::protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string &what) override {
    if (message.empty())
      message = text(" (line ", line + 1, ": ", what, ")");
  }
  std::string message;
};

/// `kind` names the expected format, for the error message.
void parseFile(const fs::path &file, StringRef kind,
               google::protobuf::Message &message) {
  auto buffer = readFile(file);
  StringRef bytes = buffer->getBuffer();
  FirstError error;
  bool parsed = bytes.size() <= INT_MAX;
  if (parsed && hasExtension(file, ".pbtxt")) {
    google::protobuf::TextFormat::Parser parser;
    parser.AllowUnknownField(true);
    parser.SetRecursionLimit(kMaxNesting);
    parser.RecordErrorsTo(&error);
    bytes.consume_front("\xEF\xBB\xBF"); // Editors may add a byte order mark.
    parsed = parser.ParseFromString(bytes.str(), &message);
  } else if (parsed) {
    parsed =
        message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  }
  require(parsed && !bytes.empty(), ErrorKind::DamagedFile, file,
          " is damaged or not a ", kind, error.message,
          "; copy or save the model again");
}

proto::MetaGraph readSavedModel(const fs::path &file,
                                const std::vector<std::string> &tags) {
  proto::SavedModel model;
  fileOfModel("." / folderOf(file), file.filename());
  parseFile(file, "SavedModel", model);
  require(!model.meta_graphs().empty(), ErrorKind::DamagedFile, file,
          " is damaged or not a SavedModel; copy or save the model again");

  std::vector<std::string> known;
  for (proto::MetaGraph &graph : *model.mutable_meta_graphs()) {
    const auto &has = graph.meta_info_def().tags();
    if (std::ranges::is_permutation(
            has, tags.empty() ? std::vector<std::string>{"serve"} : tags))
      return std::move(graph);
    known.push_back(llvm::join(has, ","));
  }
  require(tags.empty(), "the model has no graph tagged '",
          llvm::join(tags, ","), "'; ",
          offerChoices(llvm::join(tags, ","), known, "sets of tags"));
  return std::move(*model.mutable_meta_graphs(0));
}

proto::TensorInfo findTensor(MLIRContext *context, const Nodes &nodes,
                             const std::string &tensor) {
  Edge edge(tensor);
  auto node = llvm::find_if(
      nodes, [&](const auto &each) { return each.name() == edge.node; });
  if (node == nodes.end() || edge.isControl) {
    auto names = llvm::map_range(nodes, std::mem_fn(&proto::Node::name));
    fail("the graph has no tensor '", tensor, "'; ",
         offerChoices(edge.node, {names.begin(), names.end()}, "nodes"));
  }
  return infoOf(context, *node, tensor);
}

void replaceSignatures(proto::MetaGraph &meta, const LoadOptions &options) {
  require(meta.object_graph_def().nodes().empty(),
          "a TensorFlow 2 model has no tensors to feed or fetch; call one of "
          "its signatures");
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<tf::TFTypeDialect>();
  auto &signatures = *meta.mutable_signature_def();
  signatures.erase(llvm::remove_if(signatures,
                                   [](const auto &each) {
                                     return each.key() != kInitSignature;
                                   }),
                   signatures.end());
  proto::MetaGraph::NamedSignature &signature = *meta.add_signature_def();
  signature.set_key("serving_default");
  auto fill = [&](auto *endpoints, const auto &tensors) {
    for (const auto &[name, tensor] : tensors) {
      proto::Signature::Endpoint &endpoint = *endpoints->Add();
      endpoint.set_key(name);
      *endpoint.mutable_value() =
          findTensor(&context, meta.graph_def().node(), tensor);
    }
  };
  fill(signature.mutable_value()->mutable_inputs(), options.feeds);
  fill(signature.mutable_value()->mutable_outputs(), options.fetches);
}

} // namespace

proto::Graph readFrozenGraph(const fs::path &file) {
  proto::Graph graph;
  parseFile(file, "frozen GraphDef", graph);
  return graph;
}

proto::MetaGraph readMetaGraph(const fs::path &file,
                               const LoadOptions &options) {
  require(options.feeds.empty() || !options.fetches.empty(),
          "there are tensors to feed but none to fetch; name the outputs");
  proto::MetaGraph meta;
  if (isSavedModelFile(file)) {
    meta = readSavedModel(file, options.tags);
  } else {
    require(!options.fetches.empty(), file,
            " is not a SavedModel, which is a folder; if it is a frozen graph, "
            "name the tensors to feed and to fetch, which `statelift inspect` "
            "suggests");
    *meta.mutable_graph_def() = readFrozenGraph(file);
  }
  requireConsumer(meta.graph_def().versions(), kGraphVersion,
                  text("the graph in ", file));
  expandSymbolicGradients(*meta.mutable_graph_def());
  callFunctionsUsedAsOps(*meta.mutable_graph_def());
  if (!options.fetches.empty())
    replaceSignatures(meta, options);
  expandComposites(meta);
  return meta;
}

} // namespace statelift
