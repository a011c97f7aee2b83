#include "Driver/GraphBuilder.h"

#include "Base/FloatMode.h"
#include "Dialect/TF/ControlFlow.h"
#include "Driver/Cluster.h"
#include "Driver/Device.h"
#include "IR/Diagnostics.h"
#include "Transforms/Chains/ChainPlan.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift::executor {
namespace {

/// This is TensorFlow's default for parallel_iterations.
constexpr int64_t kDefaultTrips = 10;
/// More trips in flight would only hold more memory.
constexpr int64_t kMaxTrips = 64;

Tensor valueOf(tf::ConstOp constant) {
  auto value = dyn_cast<DenseElementsAttr>(constant.getValue());
  require(value != nullptr, "it has no dense value");
  if (!tf::isString(value.getType()))
    return toTensor(value);
  Tensor strings(DType::String, value.getType().getShape());
  llvm::copy(value.getValues<StringRef>(), strings.strings().begin());
  return strings;
}

/// Returns how many iterations may run at once. If the body has a control
/// output, each must wait until the one before it has ended.
size_t maxTripsOf(tf::WhileOp loop, GraphOp body) {
  if (body.getFetch()->getNumOperands() > body.getNumResults())
    return 1;
  return std::clamp<int64_t>(
      static_cast<int64_t>(
          loop.getParallelIterations().value_or(kDefaultTrips)),
      1, kMaxTrips);
}

/// Returns the nodes of a graph that `last` waits for, and `last` itself.
DenseSet<Operation *> nodesWithPathTo(Operation *last) {
  DenseSet<Operation *> needed{last};
  for (Operation &node : llvm::reverse(*last->getBlock()))
    if (needed.contains(&node))
      node.walk([&](Operation *op) {
        for (Value operand : op->getOperands())
          needed.insert(operand.getDefiningOp());
      });
  return needed;
}

bool isNewTensor(Value value) {
  auto island = value.getDefiningOp<IslandOp>();
  if (!island)
    return false;
  Operation *op = island.getWrapped();
  const host::KernelEntry *entry =
      host::KernelTable::get().find(tf::originalName(op));
  return isa<ExecuteOp>(op) || (entry && entry->givesNewTensors);
}

/// Returns, for each result of the graph, whether an op makes it for that
/// result alone.
std::vector<bool> findFreshResults(GraphOp graph) {
  std::vector<bool> isFresh;
  DenseSet<Value> seen;
  for (Value result :
       graph.getFetch().getValues().take_front(graph.getNumResults()))
    isFresh.push_back(isNewTensor(result) && seen.insert(result).second);
  return isFresh;
}

/// Returns the op after which nothing in the graph can fail, or null.
Operation *findLastToFail(GraphOp graph) {
  // A result that is not fresh is copied at the end, which can fail for lack of
  // memory.
  if (llvm::is_contained(findFreshResults(graph), false))
    return nullptr;
  auto islands = llvm::filter_to_vector(
      graph.getBody().getOps<IslandOp>(), [](IslandOp island) {
        Operation *op = island.getWrapped();
        return !isNoOp(island) && !tf::isIdentity(op) && !isa<tf::ConstOp>(op);
      });
  if (islands.empty())
    return nullptr;
  DenseSet<Operation *> earlier = nodesWithPathTo(islands.back());
  return llvm::all_of(islands,
                      [&](IslandOp island) { return earlier.contains(island); })
             ? islands.back().getWrapped()
             : nullptr;
}

class GraphBuilder {
public:
  GraphBuilder(func::FuncOp entry, Compiler &compiler, Verdicts &verdicts)
      : symbols(entry->getParentOp()), compiler(compiler), verdicts(verdicts),
        lastToFail(findLastToFail(graphOf(entry))) {}

  Graph build(func::FuncOp function) {
    return build(graphOf(function), function.getArguments());
  }

private:
  Graph build(GraphOp source, ValueRange arguments) {
    Graph graph;
    DenseMap<Value, Edges *> edgesOf;
    graph.arguments.resize(arguments.size());
    for (auto [argument, edges] : llvm::zip(arguments, graph.arguments))
      edgesOf[argument] = &edges;

    DenseSet<Operation *> needed = nodesWithPathTo(source.getFetch());
    for (auto island : source.getBody().getOps<IslandOp>()) {
      if (!needed.contains(island))
        continue;
      auto index = static_cast<unsigned>(graph.nodes.size());
      Node &node = graph.nodes.emplace_back();
      node.firstInput = graph.numInputs;
      for (Value input : inputsAndCapturesOf(island.getWrapped()))
        edgesOf.at(input)->push_back({index, node.numInputs++});
      for (Value control : island.getControlInputs())
        edgesOf.at(control)->push_back({index, Edge::kNone});
      graph.numInputs += node.numInputs;
      node.numAwaited = node.numInputs + island.getControlInputs().size();
      node.outputs.resize(island.getOutputs().size());
      for (auto [output, edges] : llvm::zip(island.getOutputs(), node.outputs))
        edgesOf[output] = &edges;
      edgesOf[island.getControl()] = &node.control;
      define(node, island.getWrapped());
    }
    for (Value result :
         source.getFetch().getValues().take_front(source.getNumResults()))
      edgesOf.at(result)->push_back({Edge::kNone, graph.numResults++});
    graph.isFreshResult = findFreshResults(source);
    return graph;
  }

  func::FuncOp lookup(FlatSymbolRefAttr name) const {
    return symbols.lookup<func::FuncOp>(name.getAttr());
  }

  void define(Node &node, Operation *op) {
    node.op = tf::originalName(op);
    node.name = describe(op->getLoc());
    if (auto inner = dyn_cast<GraphOp>(op)) {
      node.kind = Node::Kind::Call;
      node.graphs.push_back(build(inner, inputsAndCapturesOf(op)));
    } else if (isa<tf::IfOp, tf::CaseOp, tf::WhileOp>(op)) {
      defineControlFlow(node, op);
    } else if (auto execute = dyn_cast<ExecuteOp>(op)) {
      node.kind = Node::Kind::Kernel;
      node.isCluster = true;
      node.endsCall = op == lastToFail;
      node.op = execute.getCallee();
      auto cluster =
          std::make_shared<Cluster>(isolate(lookup(execute.getCalleeAttr())),
                                    compiler, verdicts, node.endsCall);
      for (OpOperand &use : op->getOpOperands())
        if (isNewTensor(use.get()) && use.get().hasOneUse())
          cluster->privateInputs.push_back(use.getOperandNumber());
      node.kernel = std::bind_front(&Cluster::run, std::move(cluster));
    } else if (!tf::isIdentity(op) && node.op != "NoOp") {
      try {
        // All that a kernel is made from is in the model's file.
        withBadInputAs(ErrorKind::DamagedFile, [&] { defineLeaf(node, op); });
      } catch (const Error &error) {
        failWithin(error, node.name, " (", node.op, "): ");
      }
    }
  }

  void defineControlFlow(Node &node, Operation *op) {
    for (FlatSymbolRefAttr name : tf::calleesOf(op))
      node.graphs.push_back(build(lookup(name)));
    node.kind = isa<tf::IfOp>(op) ? Node::Kind::If : Node::Kind::Case;
    if (auto loop = dyn_cast<tf::WhileOp>(op)) {
      node.kind = Node::Kind::While;
      node.maxTrips = maxTripsOf(loop, graphOf(lookup(loop.getBodyAttr())));
    }
  }

  void defineLeaf(Node &node, Operation *op) {
    if (auto constant = dyn_cast<tf::ConstOp>(op)) {
      node.constant.push_back(valueOf(constant));
      return;
    }
    node.kind = Node::Kind::Kernel;
    if (isDeviceOp(op)) {
      node.kernel = makeDeviceKernel(op, compiler, verdicts);
      return;
    }
    const host::KernelEntry *entry = host::KernelTable::get().find(node.op);
    require(entry, ErrorKind::Unsupported,
            "statelift cannot run this op on strings, lists or "
            "handles; do this step outside the model");
    auto compile = [&](StringRef name) {
      return compileOp(name, compiler, verdicts);
    };
    host::Setup setup(op, compiler.environment.schema, compile);
    node.kernel = [kernel = entry->make(setup)](host::KernelCall &call) {
      ScopedFloatMode mode(FloatMode::flushing());
      return kernel(call);
    };
    setup.requireAllAttributesHandled();
  }

  /// Returns a module with only a copy of `function`.
  static OwningOpRef<ModuleOp> isolate(func::FuncOp function) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(function.getLoc());
    func::FuncOp copy = function.clone();
    copy.setPublic();
    module->push_back(copy);
    return module;
  }

  SymbolTable symbols;
  Compiler &compiler;
  Verdicts &verdicts;
  Operation *lastToFail;
};

} // namespace

bool runsOnHost(Operation *op) {
  return isa<GraphOp, IslandOp, FetchOp, YieldOp>(op) || isDeviceOp(op) ||
         host::KernelTable::get().find(tf::originalName(op));
}

Graph buildGraph(func::FuncOp function, Compiler &compiler,
                 Verdicts &verdicts) {
  return GraphBuilder(function, compiler, verdicts).build(function);
}

} // namespace statelift::executor
