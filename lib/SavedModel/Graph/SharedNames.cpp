#include "SavedModel/Graph/SharedNames.h"

#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

/// The container that a session uses when a node names none.
constexpr std::string_view kDefaultContainer = "localhost";

void setString(proto::Node &node, StringRef key, const std::string &value) {
  auto &attributes = *node.mutable_attr();
  auto found = std::ranges::find(attributes, key, &proto::Attr::key);
  proto::Attr &attr = found == attributes.end() ? *attributes.Add() : *found;
  attr.set_key(key.str());
  attr.mutable_value()->set_s(value);
}

} // namespace

SharedName::SharedName(const proto::Node &node, Kind kind, std::string name)
    : kind(kind), container(attributeOf(node, "container").s()),
      name(std::move(name)) {
  if (container.empty())
    container = kDefaultContainer;
}

std::string inContainerOf(const proto::Node &node, StringRef name) {
  StringRef container = attributeOf(node, "container").s();
  return text(container, container.empty() ? "" : "/", name);
}

const std::string &SharedNames::nameOf(const SharedName &shared,
                                       StringRef wanted) {
  auto [entry, isNew] = names.try_emplace(shared, wanted);
  while (isNew && !taken.insert(entry->second).second)
    entry->second = text(wanted, "_", ++numClashes);
  return entry->second;
}

void setSharedName(proto::Node &node, const std::string &name) {
  setString(node, "shared_name", name);
  setString(node, "container", "");
}

void forEachNode(proto::Graph &graph,
                 function_ref<void(proto::Node &, StringRef function)> visit) {
  for (proto::Node &node : *graph.mutable_node())
    visit(node, "");
  for (proto::Function &function : *graph.mutable_library()->mutable_function())
    for (proto::Node &node : *function.mutable_node_def())
      visit(node, function.signature().name());
}

} // namespace statelift
