// What JAX needs and StableHLO has no op for is a custom call or a composite.
// Random bits are here too, since their form for open sizes is a custom call.

#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/StableHLO/Interpreter.h"
#include "Lowering/Rules/Xla/Operations.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift::lowering::stablehlo {
namespace {

using namespace xla;

Computation calledComputation(Instruction &n, const Exprs &models) {
  const vhlo::Array &called = n.attributes.array("called_computations");
  const auto *name =
      called.empty() ? nullptr : std::get_if<StringRef>(&called[0]->value);
  require(name != nullptr, ErrorKind::DamagedFile, "it names no function");
  return {models, [&](const Exprs &scalars) {
            return n.interpreter.call(*name, scalars);
          }};
}

/// Each `{i}` in its message stands for the operand `i` after the condition.
Exprs assertShape(Instruction &n) {
  require(n[0].dtype() == DType::Bool && n[0].rank() == 0,
          ErrorKind::DamagedFile, "its condition is not one bool");
  std::string message;
  Exprs shown;
  for (StringRef rest = n.string("error_message"); !rest.empty();) {
    StringRef after = rest;
    uint32_t index = 0;
    if (after.consume_front("{") && !after.consumeInteger(10, index) &&
        after.consume_front("}")) {
      shown.push_back(n[index + size_t{1}]);
      require(isInteger(shown.back().dtype()), ErrorKind::DamagedFile,
              "it shows a value that is no size");
      message += "{}";
      rest = after;
      continue;
    }
    StringRef words = rest.substr(0, rest.find('{', 1));
    message += literalText(words);
    rest = rest.drop_front(words.size());
  }
  n.emit.check(n[0], message, shown);
  return {};
}

Exprs dynamicReduceWindow(Instruction &n) {
  size_t count = n.op.results.types.size();
  Exprs inputs = n.some(0, count);
  auto list = [&](size_t index) { return n.sizes(2 * count + index); };
  return reduceWindowsBy(inputs, n.some(count, count), list(0),
                         {list(1).pin(), list(4), list(2).pin(), list(3).pin()},
                         calledComputation(n, twice(inputs)));
}

/// The exact answer is as good as any approximate one, and is XLA's on a CPU.
/// Unless the op aggregates, its result is longer than `k`.
Exprs approximateTopK(Instruction &n) {
  Exprs inputs = n.some(0, n.op.results.types.size());
  int64_t axis = inputs[0].axis(
      n.attributes.dictionary("mhlo.backend_config").integer("reduction_dim"));
  const std::optional<Shape> &declared = n.resultType().shape;
  Sizes shape = n.attributes.find("indices_of_shape_operands")
                    ? n.sizes(n.operands.size() - 1)
                    : Sizes(declared.value_or(Shape()));
  require(std::ssize(shape) == inputs[0].rank(), ErrorKind::DamagedFile,
          "its result has another rank than its operand");
  Exprs sorted = sortBy(inputs, axis, calledComputation(n, paired(inputs)));
  for (Expr &x : sorted)
    x = sliceAxis(x, axis, 0, shape[axis]);
  return sorted;
}

Exprs drawBits(Instruction &n, const Sizes &shape) {
  constexpr int64_t kThreefry = 1;
  return randomBits(n.attributes.integer("rng_algorithm") == kThreefry
                        ? Generator::Threefry
                        : Generator::Philox,
                    n[0], shape, n.dtype(1));
}

/// Adds the functions of CHLO that we have better forms of than their
/// decompositions. JAX has written each first as a custom call, and later as a
/// composite.
void addSpecialFunctions(Formulas &targets) {
  for (StringRef rule :
       llvm::split("Acos Acosh Asin Asinh Atanh Cosh Erf Sinh Tan", ' '))
    targets.add(
        text("mhlo.", rule.lower(), " chlo.", rule.lower()),
        [rule](Instruction &n) { return lowerAs(rule, {n[0]}, n.dtype()); });
  targets.add("chlo.top_k", [](Instruction &n) {
    return topK(n[0],
                n.attributes.dictionary("composite_attributes").integer("k"));
  });
  targets.add("mhlo.topk", [](Instruction &n) {
    const vhlo::Dictionary &given = n.attributes.dictionary("mhlo.attributes");
    require(!given.find("largest") || given.integer("largest"),
            ErrorKind::Unsupported, "it takes the smallest elements");
    return topK(n[0], given.integer("k"));
  });
}

const Formulas &targets() {
  static const Formulas table = [] {
    Formulas targets;
    addSpecialFunctions(targets);
    addLapackTargets(targets);
    targets.add("shape_assertion", assertShape);
    targets.add("stablehlo.dynamic_reduce_window", dynamicReduceWindow);
    targets.add("stablehlo.dynamic_top_k",
                [](Instruction &n) { return topK(n[0], n.size(1)); });
    targets.add("ApproxTopK stablehlo.dynamic_approx_top_k", approximateTopK);
    targets.add("stablehlo.dynamic_rng_bit_generator",
                [](Instruction &n) { return drawBits(n, n.sizes(1)); });
    targets.add("cu_threefry2x32 cu_threefry2x32_ffi", [](Instruction &n) {
      return threefry(n.some(0, 2), n.some(2, 2));
    });
    // These only say where a value lies.
    targets.add("Sharding LayoutConstraint annotate_device_placement "
                "xla.sdy.FuncResultSharding",
                [](Instruction &n) { return n.operands; });
    return targets;
  }();
  return table;
}

Outputs customCall(Instruction &n) {
  StringRef name = n.string("call_target_name");
  auto target = targets().byName.find(name);
  bool isCurrentOnCpu = name.starts_with("lapack_") && name.ends_with("_ffi");
  require(
      target != targets().byName.end(), ErrorKind::Unsupported, "it calls '",
      name, "', which is not in the model, and which statelift lacks; ",
      isCurrentOnCpu ? "" : "export the model for a CPU with a recent JAX, or ",
      "write the step with other ops");
  return target->second(n);
}

Outputs composite(Instruction &n) {
  StringRef name = n.string("name");
  auto target = targets().byName.find(name);
  if (name.starts_with("chlo.") && target != targets().byName.end())
    return target->second(n);
  return n.interpreter.call(n.attributes.string("decomposition"), n.operands);
}

} // namespace

void addCustomCallOps(Formulas &ops) {
  ops.add("custom_call", customCall);
  ops.add("composite", composite);
  ops.add("rng_bit_generator", [](Instruction &n) {
    return drawBits(n, n.resultType(1).fixedShape());
  });
}

} // namespace statelift::lowering::stablehlo
