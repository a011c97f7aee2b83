#include "SavedModel/Graph/Graph.h"

#include "Text/Llvm.h"
#include "llvm/ADT/SetVector.h"

#include <queue>

namespace statelift {

Edge::Edge(StringRef source) : isControl(source.starts_with("^")) {
  auto [name, rest] = source.drop_front(isControl).split(':');
  node = name;
  if (rest.contains(':'))
    std::tie(port, rest) = rest.split(':');
  require(rest.empty() || !rest.getAsInteger(10, index), ErrorKind::DamagedFile,
          "the edge '", source, "' is malformed");
}

std::string Edge::key() const { return text(node, ":", port, ":", index); }

StringRef baseOpOf(const proto::Node &node) {
  StringRef op = node.op();
  bool passesReference = llvm::is_contained<StringRef>(
      {"RefEnter", "RefExit", "RefIdentity", "RefMerge", "RefNextIteration",
       "RefSwitch"},
      op);
  return op.drop_front(passesReference ? 3 : 0);
}

Graph::Graph(const Nodes &nodes) : nodes(nodes) {
  for (auto [index, node] : llvm::enumerate(nodes))
    require(indexOf.try_emplace(node.name(), index).second,
            ErrorKind::DamagedFile, "two nodes are named '", node.name(), "'");
}

const proto::Node *Graph::find(StringRef name) const {
  auto found = indexOf.find(name);
  return found == indexOf.end() ? nullptr : &nodes[found->second];
}

const proto::Node *Graph::sourceOf(StringRef edge) const {
  return find(edge.ltrim('^').split(':').first);
}

NodeList
Graph::ancestorsOf(ArrayRef<std::string> targets,
                   function_ref<bool(const proto::Node &)> passes) const {
  llvm::SetVector<const proto::Node *, NodeList> found;
  auto add = [&](const auto &edges) {
    for (const std::string &edge : edges)
      if (const proto::Node *source = sourceOf(edge))
        found.insert(source);
  };
  add(targets);
  for (size_t next = 0; next != found.size();)
    if (const proto::Node *node = found[next++]; !passes || passes(*node))
      add(node->input());
  return found.takeVector();
}

NodeList Graph::schedule(ArrayRef<std::string> targets,
                         const llvm::StringSet<> &fed) const {
  struct State {
    bool needed = false;
    int waitingFor = 0;
    SmallVector<int, 2> users;
  };
  std::vector<State> states(nodes.size());
  std::vector<int> needed;
  // Marks an edge's source node as needed, and returns its index. Returns an
  // empty optional if the edge is fed.
  auto need = [&](StringRef source) -> std::optional<int> {
    Edge edge(source);
    if (fed.contains(edge.key()))
      return std::nullopt;
    auto found = indexOf.find(edge.node);
    require(found != indexOf.end(), ErrorKind::DamagedFile,
            "the graph refers to a node '", edge.node,
            "' that it does not have");
    if (!std::exchange(states[found->second].needed, true))
      needed.push_back(found->second);
    return found->second;
  };
  for (const std::string &target : targets)
    need(target);

  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (size_t next = 0; next != needed.size();) {
    int node = needed[next++];
    for (const std::string &input : nodes[node].input()) {
      if (std::optional<int> source = need(input);
          source && baseOpOf(nodes[*source]) != "NextIteration") {
        states[*source].users.push_back(node);
        ++states[node].waitingFor;
      }
    }
    if (states[node].waitingFor == 0)
      ready.push(node);
  }

  NodeList order;
  while (!ready.empty()) {
    int node = ready.top();
    ready.pop();
    order.push_back(&nodes[node]);
    for (int user : states[node].users)
      if (--states[user].waitingFor == 0)
        ready.push(user);
  }
  for (int node : needed)
    require(states[node].waitingFor == 0, ErrorKind::DamagedFile, "node '",
            nodes[node].name(), "' depends on a cycle in the graph");
  return order;
}

} // namespace statelift
