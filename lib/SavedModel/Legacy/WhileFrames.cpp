#include "SavedModel/Legacy/WhileFrames.h"

#include "Base/Limits.h"
#include "Dialect/TF/OpTable.h"
#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"

#include <queue>

namespace statelift {
namespace {

using NodePtr = const proto::Node *;

/// Whether an edge that carries a loop variable is on its way to an Exit. An
/// optimizer puts identities there, to gate its gradients.
bool isLeaving(const Edge &edge, const proto::Node &source) {
  if (baseOpOf(source) == "Identity")
    return true;
  return baseOpOf(source) == "Switch" && !edge.isControl && edge.index == 0 &&
         edge.port != "output_true";
}

class WhileFrameFinder {
public:
  WhileFrameFinder(ArrayRef<NodePtr> nodes, const llvm::StringSet<> &fed,
                   const NodeGroups &groups)
      : fed(fed), groups(groups) {
    for (NodePtr node : nodes)
      byName[node->name()] = node;
  }

  /// `nodes` are all those within `frame`, without its own Enter nodes.
  void fill(WhileFrame &frame, ArrayRef<NodePtr> nodes,
            ArrayRef<NodePtr> enters, int depth);

private:
  /// A step, with the nodes that it stands for and the steps that it needs.
  struct Unit {
    FrameStep step;
    std::vector<NodePtr> enters, nodes;
    SmallVector<size_t> needs;
  };

  SmallVector<NodePtr> inputsOf(NodePtr node) const {
    SmallVector<NodePtr> inputs;
    for (const std::string &input : node->input())
      if (Edge edge(input); !fed.contains(edge.key()))
        inputs.push_back(byName.lookup(edge.node));
    return inputs;
  }

  std::vector<Unit> findUnits(ArrayRef<NodePtr> nodes) const;
  DenseSet<NodePtr> findVariables(WhileFrame &frame, ArrayRef<NodePtr> enters,
                                  ArrayRef<Unit> units) const;
  static std::vector<size_t> order(ArrayRef<Unit> units);
  static void split(WhileFrame &frame, ArrayRef<Unit> units,
                    const DenseSet<NodePtr> &carriers);

  const llvm::StringSet<> &fed;
  const NodeGroups &groups;
  StringMap<NodePtr> byName;
};

/// Gathers each loop or group that is directly within these nodes into one
/// unit.
std::vector<WhileFrameFinder::Unit>
WhileFrameFinder::findUnits(ArrayRef<NodePtr> nodes) const {
  std::vector<Unit> units;
  StringMap<size_t> unitOfLoop;
  DenseMap<NodePtr, size_t> unitOf;
  DenseMap<NodePtr, size_t> unitOfGroup;
  // How many loops deep each node's outputs are.
  DenseMap<NodePtr, int> depthOf;
  for (NodePtr node : nodes) {
    int depth = 0;
    size_t unit = units.size();
    for (NodePtr input : inputsOf(node))
      if (depthOf.lookup(input) > 0)
        std::tie(depth, unit) = std::pair(depthOf[input], unitOf[input]);
    if (NodePtr leader = groups.lookup(node); leader && depth == 0) {
      unit = unitOf[node] = unitOfGroup.try_emplace(leader, unit).first->second;
      units.resize(std::max(units.size(), unit + 1));
      units[unit].step.group.leader = leader;
      units[unit].step.group.nodes.push_back(node);
      units[unit].nodes.push_back(node);
      continue;
    }
    bool opens = depth == 0 && baseOpOf(*node) == "Enter";
    if (opens) {
      const proto::AttrValue *name = findEntry(node->attr(), "frame_name");
      require(name != nullptr, ErrorKind::DamagedFile, "node '", node->name(),
              "' names no loop");
      unit = unitOfLoop.try_emplace(name->s(), unit).first->second;
    }
    units.resize(std::max(units.size(), unit + 1));
    (opens ? units[unit].enters : units[unit].nodes).push_back(node);
    if (depth == 0 && !opens)
      units[unit].step.node = node;
    unitOf[node] = unit;
    depthOf[node] = depth + (baseOpOf(*node) == "Enter") -
                    (depth > 0 && baseOpOf(*node) == "Exit");
  }
  for (NodePtr node : nodes)
    for (NodePtr input : inputsOf(node))
      if (auto source = unitOf.find(input); source != unitOf.end() &&
                                            source->second != unitOf.at(node) &&
                                            baseOpOf(*input) != "NextIteration")
        units[unitOf.at(node)].needs.push_back(source->second);
  return units;
}

/// Fills in the loop's variables, invariants and predicate. Returns the nodes
/// that only carry variables from one iteration to the next.
DenseSet<NodePtr> WhileFrameFinder::findVariables(WhileFrame &frame,
                                                  ArrayRef<NodePtr> enters,
                                                  ArrayRef<Unit> units) const {
  DenseMap<NodePtr, size_t> variableOf;
  for (const Unit &unit : units) {
    NodePtr node = unit.step.node;
    SmallVector<NodePtr> inputs =
        node ? inputsOf(node) : SmallVector<NodePtr>();
    if (inputs.empty())
      continue;
    StringRef baseOp = baseOpOf(*node);
    auto source = variableOf.find(inputs[0]);
    if (baseOp == "LoopCond") {
      frame.predicate = node;
    } else if (baseOp == "Merge" && inputs.size() >= 2 &&
               baseOpOf(*inputs[0]) == "Enter" &&
               baseOpOf(*inputs[1]) == "NextIteration") {
      variableOf[node] = frame.variables.size();
      frame.variables.push_back({inputs[0], node, inputs[1]});
    } else if (source != variableOf.end() && baseOp == "Switch" &&
               inputs.size() >= 2 && inputs[1] == frame.predicate) {
      frame.variables[source->second].switches.push_back(node);
      variableOf.try_emplace(node, size_t{source->second});
    } else if (source != variableOf.end() && baseOp == "Identity" &&
               isLeaving(Edge(node->input(0)), *inputs[0])) {
      variableOf.try_emplace(node, size_t{source->second});
    } else if (source != variableOf.end() && baseOp == "Exit") {
      frame.variables[source->second].exits.push_back(node);
      variableOf.try_emplace(node, size_t{source->second});
    }
  }
  DenseSet<NodePtr> carriers(llvm::from_range, variableOf.keys());
  for (const LoopVariable &variable : frame.variables)
    carriers.insert(variable.enter);
  for (NodePtr enter : enters)
    if (!carriers.contains(enter))
      frame.invariants.push_back(enter);
  require(frame.predicate != nullptr, ErrorKind::DamagedFile,
          "the loop that node '", enters[0]->name(),
          "' enters has no condition");
  return carriers;
}

std::vector<size_t> WhileFrameFinder::order(ArrayRef<Unit> units) {
  std::vector<SmallVector<size_t, 2>> users(units.size());
  std::vector<size_t> waitingFor;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (auto [index, unit] : llvm::enumerate(units)) {
    for (size_t needed : unit.needs)
      users[needed].push_back(index);
    waitingFor.push_back(unit.needs.size());
    if (unit.needs.empty())
      ready.push(index);
  }
  std::vector<size_t> ordered;
  while (!ready.empty()) {
    ordered.push_back(ready.top());
    ready.pop();
    for (size_t user : users[ordered.back()])
      if (--waitingFor[user] == 0)
        ready.push(user);
  }
  require(ordered.size() == units.size(), ErrorKind::DamagedFile,
          "a loop or a TPU cluster of the graph needs one of its own results");
  return ordered;
}

/// Divides the steps between the condition, which is all that the predicate
/// needs, and the body. The body recomputes any step that it shares with the
/// condition.
void WhileFrameFinder::split(WhileFrame &frame, ArrayRef<Unit> units,
                             const DenseSet<NodePtr> &carriers) {
  std::vector<size_t> ordered = order(units);
  llvm::erase_if(ordered, [&](size_t index) {
    return carriers.contains(units[index].step.node);
  });
  BitVector inCondition(units.size());
  BitVector inBody(units.size());
  for (size_t index : llvm::reverse(ordered)) {
    const Unit &unit = units[index];
    if (frame.predicate && unit.step.node == frame.predicate)
      inCondition.set(index);
    if (!inCondition[index])
      inBody.set(index);
    for (size_t needed : unit.needs) {
      inCondition[needed] = inCondition[needed] || inCondition[index];
      inBody[needed] = inBody[needed] || inBody[index];
    }
  }
  for (size_t index : ordered) {
    const FrameStep &step = units[index].step;
    if (inCondition[index] && inBody[index]) {
      NodePtr node = units[index].nodes.back();
      const tf::OpSignature *op = tf::lookupOp(node->op());
      require(step.node && op && !op->stateful, ErrorKind::Unsupported,
              "a loop's body uses node '", node->name(),
              "' of its condition, which has effects; pass the "
              "value as a loop variable");
    }
    if (inCondition[index])
      frame.condition.push_back(step);
    if (inBody[index])
      frame.body.push_back(step);
  }
}

void WhileFrameFinder::fill(WhileFrame &frame, ArrayRef<NodePtr> nodes,
                            ArrayRef<NodePtr> enters, int depth) {
  require(depth <= kMaxNesting, ErrorKind::Unsupported,
          "loops are nested more than ", kMaxNesting, " deep");
  std::vector<Unit> units = findUnits(nodes);
  for (Unit &unit : units) {
    if (unit.step.node || unit.step.group.leader)
      continue;
    WhileFrame &loop =
        *frame.nested.emplace_back(std::make_unique<WhileFrame>());
    unit.step.loop = &loop;
    fill(loop, unit.nodes, unit.enters, depth + 1);
  }
  split(frame, units,
        enters.empty() ? DenseSet<NodePtr>()
                       : findVariables(frame, enters, units));
}

} // namespace

WhileFrame findWhileFrames(ArrayRef<const proto::Node *> nodes,
                           const llvm::StringSet<> &fed,
                           const NodeGroups &groups) {
  WhileFrame graph;
  WhileFrameFinder(nodes, fed, groups).fill(graph, nodes, {}, 0);
  return graph;
}

} // namespace statelift
