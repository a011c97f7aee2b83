// TensorFlow's ops that each stand for one operation of XLA. jax2tf wrote its
// graphs with them until 2023.

#include "Lowering/Rules/Xla/GraphOps.h"

#include "Dialect/TF/Ops.h"
#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/Matrices.h"
#include "Lowering/Rules/Xla/Operations.h"

#include <protozero/pbf_reader.hpp>

namespace statelift::lowering {
namespace {

using namespace xla;

/// The attribute `dimension_numbers`, which is a protobuf of integers.
class DimensionNumbers {
public:
  explicit DimensionNumbers(Node &n) {
    StringRef bytes = n.stringAttr("dimension_numbers");
    try {
      for (protozero::pbf_reader in(bytes.data(), bytes.size()); in.next();) {
        Shape &field = fields[in.tag()];
        if (in.wire_type() == protozero::pbf_wire_type::varint)
          field.push_back(in.get_int64());
        else if (in.wire_type() == protozero::pbf_wire_type::length_delimited)
          for (int64_t value : in.get_packed_int64())
            field.push_back(value);
        else
          in.skip();
      }
    } catch (const protozero::exception &) {
      fail(ErrorKind::DamagedFile, "its dimension numbers are damaged");
    }
  }

  Shape list(uint32_t field) { return fields[field]; }
  int64_t one(uint32_t field) {
    return fields[field].empty() ? 0 : fields[field].back();
  }
  /// A gather's and a scatter's have the same fields.
  IndexAxes indexAxes() {
    return {list(1), list(2), list(3), one(4), list(5), list(6)};
  }

private:
  std::map<uint32_t, Shape> fields;
};

/// The functions that an op applies, which the import has made its regions.
class Functions : Node {
public:
  explicit Functions(const Node &n) : Node(n) {}

  Computation get(unsigned index, const Exprs &models) {
    require(index < op->getNumRegions() && op->getRegion(index).hasOneBlock() &&
                !op->getRegion(index).front().empty() && !models.empty() &&
                op->getRegion(index).getNumArguments() == models.size(),
            ErrorKind::DamagedFile,
            "the function that it applies does not fit its inputs");
    return {models, [&](const Exprs &arguments) {
              return apply(op->getRegion(index).front(), arguments);
            }};
  }

private:
  Exprs apply(Block &block, const Exprs &arguments) {
    DenseMap<Value, Lowered> values;
    for (auto [argument, value] : llvm::zip(block.getArguments(), arguments))
      values[argument] = value;
    auto operandsOf = [&](Operation &step) {
      std::vector<Lowered> operands;
      for (Value operand : step.getOperands()) {
        require(values.contains(operand), ErrorKind::Unsupported,
                "the function that it applies uses a value from outside");
        operands.push_back(values[operand]);
      }
      return operands;
    };
    for (Operation &step : block.without_terminator())
      for (auto [result, value] :
           llvm::zip(step.getResults(), applyRule(step, operandsOf(step))))
        values[result] = value;
    return with(operandsOf(block.back())).inputs();
  }

  std::vector<Lowered> applyRule(Operation &step,
                                 std::vector<Lowered> operands) {
    if (tf::isIdentity(&step))
      return operands;
    const Rule *rule = RuleTable::get().find(tf::originalName(&step));
    require(rule && rule->lower, ErrorKind::Unsupported,
            "the function that it applies has a ", step.getName(),
            ", and may only do arithmetic on scalars");
    Node node(&step, std::move(operands), emit, /*widen=*/false);
    Results results = rule->lower(node);
    node.requireAllAttributesHandled();
    return results.values;
  }
};

Expr xlaDot(Node &n) {
  DimensionNumbers numbers(n);
  return dotGeneral(
      n[0], n[1],
      {numbers.list(1), numbers.list(2), numbers.list(3), numbers.list(4)},
      n.resultDType());
}

Expr xlaConv(Node &n) {
  DimensionNumbers numbers(n);
  ConvolutionForm form{
      join({numbers.one(7), numbers.list(11), numbers.one(8)}),
      join({numbers.list(6), numbers.one(3), numbers.one(4)}),
      join({numbers.one(9), numbers.list(12), numbers.one(10)}), n.integer(6),
      n.attr("batch_group_count") ? n.intAttr("batch_group_count") : 1};
  return convolveGeneral(
      n[0], n[1], form,
      {n.integers(2), n.sizes(3), n.integers(4), n.integers(5)},
      n.resultDType());
}

Exprs xlaReduce(Node &n) {
  int64_t count = n.numInputs() / 2;
  Exprs inputs = n.inputs(0, count);
  return reduceBy(inputs, n.inputs(count), n.intsAttr("dimensions_to_reduce"),
                  Functions(n).get(0, twice(inputs)));
}

Exprs xlaReduceWindow(Node &n) {
  // An empty list of dilations stands for ones.
  auto dilations = [&](int64_t input) {
    Shape given = n.integers(input);
    return given.empty() ? Shape(n[0].rank(), 1) : given;
  };
  return reduceWindowsBy(
      {n[0]}, {n[1]}, n.sizes(2),
      {n.integers(3), n.sizes(6), dilations(4), dilations(5)},
      Functions(n).get(0, twice({n[0]})));
}

Expr xlaSelectAndScatter(Node &n) {
  Shape ones(n[0].rank(), 1);
  return selectAndScatter(
      n[0], n[4], n[5], n.integers(1), {n.integers(2), n.sizes(3), ones, ones},
      Functions(n).get(0, twice({n[0]})), Functions(n).get(1, twice({n[5]})));
}

Exprs xlaRandomBits(Node &n) {
  constexpr int64_t kThreefry = 2;
  int64_t algorithm = n.integer(0);
  require(1 <= algorithm && algorithm <= 3, "there is no algorithm number ",
          algorithm);
  return randomBits(algorithm == kThreefry ? Generator::Threefry
                                           : Generator::Philox,
                    n[1], n.sizes(2), n.resultDType(1));
}

/// Gives the operand of lower rank axes of size one, so that its own come to
/// lie at the given places.
Exprs xlaBroadcastHelper(Node &n) {
  Exprs both{n[0], n[1]};
  Shape places = n.integers(2);
  int64_t rank = std::max(n[0].rank(), n[1].rank());
  Expr &lower = both[n[0].rank() >= n[1].rank()];
  if (places.empty() && (lower.rank() == 0 || lower.rank() == rank))
    return both;
  requireAxes(places, rank);
  require(std::ssize(places) == lower.rank(), places,
          " does not place the shape ", lower.sizes());
  Sizes shape = Sizes::filled(rank, 1);
  for (auto [place, size] : llvm::zip(places, lower.sizes()))
    shape[place] = size;
  lower = reshape(lower, shape);
  return both;
}

Exprs xlaEigenvalues(Node &n) {
  DType dtype = n[0].dtype();
  orderOf(n[0]);
  return lowerAs("SelfAdjointEigV2", {n.flag("lower") ? n[0] : adjoint(n[0])},
                 {dtype, dtype});
}

Exprs xlaSvd(Node &n) {
  DType dtype = n[0].dtype();
  return lowerAs("Svd", {n[0]}, {dtype, dtype, dtype},
                 {{"full_matrices", n.emit.builder.getBoolAttr(true)}});
}

} // namespace

void addXlaRules(RuleTable &ops) {
  ops.add("XlaDot XlaDotV2", xlaDot);
  ops.add("XlaConv XlaConvV2", xlaConv);
  ops.add("XlaEinsum", [](Node &n) {
    return lowerAs(
        "Einsum", {n[0], n[1]}, n.resultDType(),
        {{"equation", n.emit.builder.getStringAttr(n.stringAttr("equation"))}});
  });
  ops.add("XlaSelfAdjointEig", xlaEigenvalues);
  ops.add("XlaSvd", xlaSvd);

  ops.add("XlaBroadcastHelper", xlaBroadcastHelper);
  ops.add("XlaPad", [](Node &n) {
    return padEachAxis(n[0], n[1], n.sizes(2), n.sizes(3), n.integers(4));
  });
  ops.add("XlaGather", [](Node &n) {
    return gatherWindows(n[0], n[1], DimensionNumbers(n).indexAxes(),
                         n.sizes(2));
  });
  ops.add("XlaScatter", [](Node &n) {
    return scatterWindows(n[0], n[1], n[2], DimensionNumbers(n).indexAxes(),
                          Functions(n).get(0, twice({n[0]})));
  });
  ops.add("XlaSetDynamicDimensionSize",
          [](Node &n) { return sliceAxis(n[0], n.integer(1), 0, n.size(2)); });

  ops.add("XlaReduce XlaVariadicReduce XlaVariadicReduceV2", xlaReduce);
  ops.add("XlaReduceWindow", xlaReduceWindow);
  ops.add("XlaSelectAndScatter", xlaSelectAndScatter);
  ops.add("XlaSort", [](Node &n) { return sortByFirst({n[0]}, -1); });
  ops.add("XlaKeyValueSort",
          [](Node &n) { return sortByFirst({n[0], n[1]}, -1); });
  ops.add("XlaVariadicSort", [](Node &n) {
    Exprs inputs = n.inputs(0, 1);
    return sortBy(inputs, n.integer(-1), Functions(n).get(0, paired(inputs)));
  });

  ops.add("XlaReducePrecision", [](Node &n) {
    return reducePrecision(n[0], n.intAttr("exponent_bits"),
                           n.intAttr("mantissa_bits"));
  });
  ops.add("XlaRngBitGenerator", xlaRandomBits);

  // These only advise XLA.
  ops.add("XlaOptimizationBarrier XlaClusterOutput", Trait::CannotFail,
          [](Node &n) { return n.inputs(); });
  ops.add("XlaSharding XlaSetBound", Trait::CannotFail, [](Node &n) {
    n.ignore({"sharding", "unspecified_dims"});
    return n[0];
  });
}

} // namespace statelift::lowering
