// The gradient of a function is a copy of it, followed by each node's formula
// in reverse order. A node that has no formula, such as a call, gets a
// SymbolicGradient node, which is expanded in its turn.

#include "SavedModel/Gradients/SymbolicGradients.h"

#include "Dialect/TF/OpTable.h"
#include "SavedModel/Gradients/Formulas.h"
#include "SavedModel/Graph/FunctionLibrary.h"
#include "SavedModel/Graph/Protos.h"
#include "SavedModel/Graph/SharedNames.h"
#include "Text/Llvm.h"

namespace statelift {
namespace gradients {
namespace {

using DataTypes = std::vector<proto::DataType>;

DataTypes typesIn(const proto::Node &node, StringRef key) {
  DataTypes dtypes;
  for (int code : attributeOf(node, key).list().type())
    dtypes.push_back(static_cast<proto::DataType>(code));
  return dtypes;
}

bool isComplex(const Output &value) {
  return value.dtype == proto::DT_COMPLEX64 ||
         value.dtype == proto::DT_COMPLEX128;
}

/// Turns a function into its gradient. Every function throws Error.
class Backpropagation {
public:
  Backpropagation(proto::Function &function, const FunctionsByName &library,
                  MLIRContext *context)
      : function(function), writer(function, library, context) {}

  /// `dtypes` are those of the arguments' gradients.
  void run(const DataTypes &dtypes);

private:
  struct Flow {
    Output value;
    /// A handle's gradient has the dtype of its variable.
    proto::DataType dtype;
    bool dependsOnArguments;
    Outputs gradients = {};
  };

  Flow &flowAt(StringRef edge);
  Output gradientAt(StringRef edge);
  Step forward(const proto::Node &node);
  void backward(Step step);
  Outputs defer(const Step &step);

  proto::Function &function;
  FunctionWriter writer;
  StringMap<Flow> flows;
};

Backpropagation::Flow &Backpropagation::flowAt(StringRef edge) {
  auto found = flows.find(edge);
  require(found != flows.end(), ErrorKind::DamagedFile, "an edge is missing");
  return found->second;
}

Output Backpropagation::gradientAt(StringRef edge) {
  const Flow &flow = flowAt(edge);
  if (!flow.gradients.empty())
    return emit("AddN", flow.gradients);
  return emit("ZerosLike", {flow.value.dtype == proto::DT_RESOURCE
                                ? emit("ReadVariableOp", {flow.value},
                                       typeAttr("dtype", flow.dtype))
                                : flow.value});
}

Step Backpropagation::forward(const proto::Node &node) {
  Step step{node, {}, writer.outputsOf(node), {}};
  bool depends = false;
  proto::DataType held = proto::DT_FLOAT;
  for (const std::string &edge : node.input()) {
    if (Edge(edge).isControl)
      continue;
    const Flow &flow = flowAt(edge);
    step.inputs.push_back(flow.value);
    depends |= flow.dependsOnArguments;
    if (flow.value.dtype == proto::DT_RESOURCE)
      held = flow.dtype;
  }
  for (const Output &output : step.outputs)
    flows[output.edge] = {
        output, output.dtype == proto::DT_RESOURCE ? held : output.dtype,
        depends};
  return step;
}

Outputs Backpropagation::defer(const Step &step) {
  Outputs inputs = step.inputs;
  llvm::append_range(inputs, step.gradients);
  DataTypes dtypes;
  for (const Output &input : step.inputs)
    dtypes.push_back(flowAt(input.edge).dtype);
  StringRef callee = calleeOf(step.node);
  return writer.add(
      kSymbolicGradient, inputs,
      {functionAttr("f", callee.empty() ? StringRef(step.node.op()) : callee),
       typesAttr("Tin", dtypesOf(inputs)), typesAttr("Tout", dtypes)});
}

void Backpropagation::backward(Step step) {
  if (llvm::none_of(step.outputs, [&](const Output &output) {
        const Flow &flow = flowAt(output.edge);
        return flow.dependsOnArguments && !flow.gradients.empty();
      }))
    return;
  // TensorFlow conjugates in some of its formulas and not in others.
  require(llvm::none_of(step.inputs, isComplex) &&
              llvm::none_of(step.outputs, isComplex),
          ErrorKind::Unsupported, "it is complex");
  writer.scope = text("gradients/", step.node.name(), "/");
  for (const Output &output : step.outputs)
    step.gradients.push_back(gradientAt(output.edge));
  const Formula *formula = findFormula(step.node.op());
  require(!formula ||
              step.inputs.size() >= tf::lookupOp(step.node.op())->inputs.size(),
          ErrorKind::DamagedFile, "it lacks an input");
  Outputs gradients = formula ? (*formula)(step) : defer(step);
  for (auto [input, gradient] : llvm::zip(step.inputs, gradients))
    if (gradient)
      flowAt(input.edge).gradients.push_back(gradient);
}

void Backpropagation::run(const DataTypes &dtypes) {
  proto::Function::Signature signature = function.signature();
  require(std::ssize(dtypes) == signature.input_arg_size(),
          ErrorKind::DamagedFile, "it does not fit its function");
  llvm::StringSet<> fed;
  for (auto [argument, dtype] : llvm::zip(signature.input_arg(), dtypes)) {
    flows[argument.name()] = {
        {&writer, argument.name(), argument.type()}, dtype, true};
    fed.insert(Edge(argument.name()).key());
  }
  StringMap<std::string> returned;
  for (const proto::NamePair &pair : function.ret())
    returned[pair.key()] = pair.value();
  std::vector<std::string> results;
  for (const proto::Function::Arg &result : signature.output_arg())
    results.push_back(returned.lookup(result.name()));

  std::vector<Step> steps;
  for (const proto::Node *node :
       Graph(function.node_def()).schedule(results, fed))
    steps.push_back(forward(*node));
  for (const std::string &result : results) {
    Flow &flow = flowAt(result);
    flow.gradients.push_back(writer.addArgument(flow.dtype));
  }
  for (const Step &step : llvm::reverse(steps))
    backward(step);

  writer.scope = "gradients/";
  function.clear_ret();
  function.mutable_signature()->clear_output_arg();
  for (const proto::Function::Arg &argument : signature.input_arg())
    writer.addResult(gradientAt(argument.name()));
}

class Expander {
public:
  explicit Expander(proto::Graph &graph);

  void expand(proto::Node &node);

  /// The nodes that are still to be expanded.
  std::vector<proto::Node *> pending;

private:
  std::string addGradient(const proto::Node &node);
  proto::Function functionOfOneOp(const proto::Node &node);

  proto::Graph::Library &library;
  /// This holds only the model's own functions, so that the expansion ends.
  FunctionsByName functions;
  /// The gradient of each function, or "" if it cannot be computed.
  StringMap<std::string> gradientOf;
  MLIRContext context{MLIRContext::Threading::DISABLED};
};

Expander::Expander(proto::Graph &graph)
    : library(*graph.mutable_library()),
      functions(functionsUsableAsOps(graph)) {
  context.loadDialect<tf::TFTypeDialect>();
  DenseSet<proto::Function *> kept;
  for (const proto::Graph::Gradient &given : library.gradient()) {
    gradientOf[given.function_name()] = given.gradient_func();
    if (proto::Function *function = functions.lookup(given.gradient_func());
        function && kept.insert(function).second)
      keepStatefulNodes(*function, functions);
  }
}

proto::Function Expander::functionOfOneOp(const proto::Node &node) {
  const proto::FunctionRef &op = attributeOf(node, "f").func();
  DataTypes dtypes = typesIn(node, "Tin");
  dtypes.resize(typesIn(node, "Tout").size());
  proto::Function function;
  FunctionWriter writer(function, functions, &context);
  Outputs inputs;
  for (proto::DataType dtype : dtypes)
    inputs.push_back(writer.addArgument(dtype));
  for (const Output &output :
       writer.add(op.name(), inputs,
                  std::vector<proto::Attr>(op.attr().begin(), op.attr().end())))
    writer.addResult(output);
  return function;
}

std::string Expander::addGradient(const proto::Node &node) try {
  const std::string &source = attributeOf(node, "f").func().name();
  proto::Function function = functions.contains(source)
                                 ? *functions.lookup(source)
                                 : functionOfOneOp(node);
  keepStatefulNodes(function, functions);
  Backpropagation(function, functions, &context).run(typesIn(node, "Tout"));
  std::string name = text(source, "_gradient_", library.function_size());
  while (functions.contains(name))
    name += "_";
  function.mutable_signature()->set_name(name);
  proto::Function &added = *library.add_function();
  added = std::move(function);
  for (proto::Node &each : *added.mutable_node_def())
    if (each.op() == kSymbolicGradient)
      pending.push_back(&each);
  return name;
} catch (const Error &) {
  return "";
}

void Expander::expand(proto::Node &node) {
  const std::string &source = attributeOf(node, "f").func().name();
  std::string gradient;
  if (functions.contains(source)) {
    if (!gradientOf.contains(source))
      gradientOf[source] = addGradient(node);
    gradient = gradientOf[source];
  } else if (findFormula(source)) {
    gradient = addGradient(node);
  }
  if (gradient.empty())
    return;
  node.set_op("StatefulPartitionedCall");
  for (proto::Attr &attribute : *node.mutable_attr())
    if (attribute.key() == "f")
      attribute = functionAttr("f", gradient);
}

} // namespace
} // namespace gradients

void expandSymbolicGradients(proto::Graph &graph) {
  std::vector<proto::Node *> nodes;
  forEachNode(graph, [&](proto::Node &node, StringRef) {
    if (node.op() == kSymbolicGradient)
      nodes.push_back(&node);
  });
  if (nodes.empty())
    return;
  gradients::Expander expander(graph);
  expander.pending = std::move(nodes);
  for (size_t next = 0; next != expander.pending.size();)
    expander.expand(*expander.pending[next++]);
}

} // namespace statelift
