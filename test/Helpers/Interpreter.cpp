// Every value is one int32_t: a number, a boolean, or the index of a variable
// or a tuple. Ops are told apart by name, so that the dialects' own helpers are
// not taken on trust.

#include "Helpers/Interpreter.h"

#include "Dialect/Executor/Ops.h"
#include "Dialect/TF/Ops.h"
#include "Helpers/Dataflow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSwitch.h"

namespace statelift::testing {
namespace {

using Numbers = std::vector<int32_t>;
using Frame = DenseMap<Value, int32_t>;

constexpr int kMaxSteps = 1'000'000;

Numbers dropFirst(const Numbers &numbers) {
  return {numbers.begin() + 1, numbers.end()};
}

std::optional<int32_t> arithmetic(StringRef name, int64_t a, int64_t b) {
  return llvm::StringSwitch<std::optional<int32_t>>(name)
      .Case("tf.AddV2", a + b)
      .Case("tf.Sub", a - b)
      .Case("tf.Mul", a * b)
      .Case("tf.FloorMod", b ? (a % b + b) % b : 0)
      .Case("tf.Less", a < b)
      .Case("tf.Equal", a == b)
      .Default(std::nullopt);
}

/// A stand-in for every TPU program. Each result depends on all the inputs.
Numbers runTPUProgram(const Numbers &inputs, size_t numResults) {
  Numbers results;
  for (uint32_t hash : llvm::seq(numResults)) {
    for (int32_t input : inputs)
      hash = hash * 33 + input;
    results.push_back(static_cast<int32_t>(hash));
  }
  return results;
}

Numbers integersOf(Operation *op, StringRef name) {
  Numbers numbers;
  for (Attribute element : op->getAttrOfType<ArrayAttr>(name))
    numbers.push_back(
        static_cast<int32_t>(cast<IntegerAttr>(element).getInt()));
  return numbers;
}

/// Returns the values that `node` or any op within it takes from other nodes or
/// from outside the graph.
SetVector<Value> inputsOf(Operation *node) {
  SetVector<Value> inputs;
  node->walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!node->isAncestor(operand.getParentRegion()->getParentOp()))
        inputs.insert(operand);
  });
  return inputs;
}

class Interpreter {
public:
  Interpreter(ModuleOp module, unsigned schedule)
      : symbols(module), random(schedule) {}

  Numbers runMain() {
    Numbers outcome = call(symbols.lookup<func::FuncOp>("main"),
                           {2, 3, kNumbersOfMain[0], kNumbersOfMain[1]});
    llvm::append_range(
        outcome, ArrayRef(variables).take_front(kInitialVariables.size()));
    return outcome;
  }

private:
  func::FuncOp lookup(Attribute symbol) {
    return symbols.lookup<func::FuncOp>(
        cast<FlatSymbolRefAttr>(symbol).getAttr());
  }

  static bool isGraph(func::FuncOp function) {
    return isa<executor::GraphOp>(function.front().front());
  }

  Numbers call(func::FuncOp function, const Numbers &arguments) {
    if (isGraph(function)) {
      Dataflow flow(random);
      Fetched fetched = startGraph(flow, function, arrived(arguments));
      flow.await(fetched.controls);
      return flow.await(fetched.results);
    }
    Frame frame;
    return run(function.getBody(), arguments, frame);
  }

  Numbers run(Region &region, const Numbers &arguments, Frame &frame) {
    bind(region.getArguments(), arguments, frame);
    for (Operation &op : region.front()) {
      require(++steps < kMaxSteps, "the program does not end");
      Numbers operands;
      for (Value operand : op.getOperands()) {
        require(frame.contains(operand), "a value is used before it is made");
        operands.push_back(frame[operand]);
      }
      if (&op == &region.front().back())
        return operands;
      bind(op.getResults(), evaluate(&op, operands, frame), frame);
    }
    fail("a block is empty");
  }

  static void bind(ValueRange values, const Numbers &numbers, Frame &frame) {
    require(values.size() == numbers.size(), "expected ", values.size(),
            " values, and got ", numbers.size());
    for (auto [value, number] : llvm::zip(values, numbers))
      frame[value] = number;
  }

  Numbers evaluate(Operation *op, const Numbers &in, Frame &frame) {
    StringRef name = op->getName().getStringRef();
    if (op->getNumRegions() != 0)
      return evaluateRegions(op, name, in, frame);
    if (in.size() == 2)
      if (std::optional<int32_t> result = arithmetic(name, in[0], in[1]))
        return {*result};
    if (name == "tf.Const" || name == "stablehlo.constant") {
      auto value = op->getAttrOfType<DenseIntElementsAttr>("value");
      return {value ? static_cast<int32_t>((*value.begin()).getZExtValue())
                    : 0};
    }
    if (name == "tf.Identity" || name == "tf.IdentityN" || name == "tf.Cast" ||
        name == "tf.NoOp")
      return in;
    if (name == "tf.ToBool")
      return {in[0] != 0};
    // The only comparison that the passes write is for inequality.
    if (name == "stablehlo.compare")
      return {in[0] != in[1]};
    if (name == "mhlo.tuple") {
      tuples.push_back(in);
      return {static_cast<int32_t>(tuples.size() - 1)};
    }
    if (name == "mhlo.get_tuple_element")
      return {tuples.at(in[0]).at(
          op->getAttrOfType<IntegerAttr>("index").getInt())};
    if (auto handle = dyn_cast<tf::VarHandleOp>(op))
      return {open(handle.getSharedName().value_or(""))};
    if (name == "tf.ReadVariableOp")
      return {variables.at(in[0])};
    if (name == "tf.AssignVariableOp") {
      variables.at(in[0]) = in[1];
      return {};
    }
    if (name == "tf.TPUExecute")
      return runTPUProgram(in, op->getNumResults());
    if (name == "tf.TPUExecuteAndUpdateVariables")
      return executeAndUpdate(op, in);
    if (name == "statelift.execute")
      return execute(op, in);
    return evaluateFunctional(op, name, in);
  }

  int32_t open(StringRef name) {
    if (name == "v0" || name == "v1")
      return name == "v1";
    // No program reads this value, so it shows if a pass makes one do so.
    variables.push_back(0xBAD);
    return static_cast<int32_t>(variables.size() - 1);
  }

  static size_t branchAt(int32_t index, size_t count) {
    return std::min(static_cast<size_t>(index), count - 1);
  }

  Numbers evaluateRegions(Operation *op, StringRef name, Numbers in,
                          Frame &frame) {
    MutableArrayRef<Region> regions = op->getRegions();
    if (name == "tf_device.cluster" || name == "tf_device.launch")
      return run(regions[0], {}, frame);
    if (name == "tf.WhileRegion" || name.ends_with("hlo.while")) {
      while (run(regions[0], in, frame)[0])
        in = run(regions[1], in, frame);
      return in;
    }
    bool isIf = name == "tf.IfRegion" || name.ends_with("hlo.if");
    require(isIf || name == "tf.CaseRegion" || name.ends_with("hlo.case"),
            "unknown op ", name);
    size_t taken = isIf ? !in[0] : branchAt(in[0], regions.size());
    return run(regions[taken],
               name.starts_with("mhlo") ? Numbers{in.at(1 + taken)} : Numbers{},
               frame);
  }

  Numbers evaluateFunctional(Operation *op, StringRef name, Numbers in) {
    auto callee = [&](StringRef key) { return lookup(op->getAttr(key)); };
    if (name == "func.call")
      return call(callee("callee"), in);
    if (name == "tf.StatefulPartitionedCall")
      return call(callee("f"), in);
    if (name == "tf_device.cluster_func")
      return call(callee("func"), in);
    if (name == "tf.If")
      return call(callee(in[0] ? "then_branch" : "else_branch"), dropFirst(in));
    if (name == "tf.Case") {
      auto branches = op->getAttrOfType<ArrayAttr>("branches");
      return call(lookup(branches[branchAt(in[0], branches.size())]),
                  dropFirst(in));
    }
    require(name == "tf.While", "unknown op ", name);
    if (isGraph(callee("body")))
      return runOverlapping(callee("cond"), callee("body"), in);
    while (call(callee("cond"), in)[0])
      in = call(callee("body"), in);
    return in;
  }

  /// Stores each result that updates a variable, and returns the others.
  Numbers store(const Numbers &results,
                const std::map<int64_t, int32_t> &into) {
    Numbers others;
    for (auto [index, result] : llvm::enumerate(results)) {
      if (auto found = into.find(index); found != into.end())
        variables.at(found->second) = result;
      else
        others.push_back(result);
    }
    return others;
  }

  Numbers executeAndUpdate(Operation *op, Numbers in) {
    std::map<int64_t, int32_t> updated;
    for (auto [operand, result] :
         llvm::zip(integersOf(op, "device_var_reads_indices"),
                   integersOf(op, "device_var_updates_indices"))) {
      if (result >= 0)
        updated[result] = in.at(operand);
      in.at(operand) = variables.at(in.at(operand));
    }
    return store(runTPUProgram(in, op->getNumResults() + updated.size()),
                 updated);
  }

  Numbers execute(Operation *op, Numbers in) {
    func::FuncOp callee = lookup(op->getAttr("callee"));
    std::map<int64_t, int32_t> updated;
    for (auto [index, input] : llvm::enumerate(in)) {
      if (auto result =
              callee.getArgAttrOfType<IntegerAttr>(index, "tf.aliasing_output"))
        updated[result.getInt()] = input;
      if (tf::isHandle(op->getOperand(index)))
        input = variables.at(input);
    }
    return store(call(callee, in), updated);
  }

  struct Fetched {
    Futures results;
    Futures controls;
  };

  static Futures arrived(const Numbers &numbers) {
    Futures futures;
    llvm::append_range(futures, llvm::map_range(numbers, makeFuture));
    return futures;
  }

  /// Schedules the islands that have a path to the fetch. Each runs as a whole.
  Fetched startGraph(Dataflow &flow, func::FuncOp function,
                     const Futures &arguments) {
    require(function.getNumArguments() == arguments.size(), "@",
            function.getName(), " gets the wrong number of arguments");
    auto graph = cast<executor::GraphOp>(function.front().front());
    DenseMap<Value, Future> futureOf;
    for (auto [argument, future] :
         llvm::zip(function.getArguments(), arguments))
      futureOf[argument] = future;
    auto demand = [&](ValueRange values) {
      Futures futures;
      for (Value value : values)
        futures.push_back(
            futureOf.try_emplace(value, makeFuture()).first->second);
      return futures;
    };
    ValueRange fetched = graph.getFetch().getValues();
    Fetched result{demand(fetched.take_front(graph.getNumResults())),
                   demand(fetched.drop_front(graph.getNumResults()))};
    for (Operation &island : llvm::reverse(graph.getBody().front())) {
      if (llvm::none_of(island.getResults(),
                        [&](Value value) { return futureOf.contains(value); }))
        continue;
      SmallVector<Value> used(inputsOf(&island).getArrayRef());
      Futures inputs = demand(used);
      Futures outputs = demand(island.getResults());
      flow.when(inputs, [=, this, &flow, &island] {
        Frame frame;
        bind(used, flow.await(inputs), frame);
        Numbers yielded = run(island.getRegion(0), {}, frame);
        yielded.push_back(0);
        for (auto [output, number] : llvm::zip(outputs, yielded))
          *output = number;
      });
    }
    return result;
  }

  /// As in TensorFlow's runtime, an iteration starts once the control outputs
  /// of the previous one have arrived, and each of its nodes starts once its
  /// own inputs have.
  Numbers runOverlapping(func::FuncOp cond, func::FuncOp body,
                         const Numbers &in) {
    Dataflow flow(random);
    Fetched trip{arrived(in)};
    while (true) {
      Fetched test = startGraph(flow, cond, trip.results);
      flow.await(test.controls);
      if (!flow.await(test.results)[0])
        return flow.await(trip.results);
      trip = startGraph(flow, body, trip.results);
      flow.await(trip.controls);
    }
  }

  SymbolTable symbols;
  std::mt19937 random;
  Numbers variables{kInitialVariables.begin(), kInitialVariables.end()};
  std::vector<Numbers> tuples;
  int steps = 0;
};

} // namespace

std::vector<int32_t> interpret(ModuleOp module, unsigned schedule) {
  return Interpreter(module, schedule).runMain();
}

} // namespace statelift::testing
