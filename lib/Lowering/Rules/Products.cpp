#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

Expr matrixProduct(Node &n, bool transposeA, bool transposeB) {
  require(n[0].rank() == 2 && n[1].rank() == 2, "the shapes ", n[0].sizes(),
          " and ", n[1].sizes(), " are not both of matrices");
  return matmul(n[0], n[1], transposeA, transposeB);
}

Expr batchProduct(Node &n) {
  n.requireRanks({kMatrixOrMore, kMatrixOrMore});
  require(n.name() != "BatchMatMul" ||
              n[0].sizes().dropBack(2) == n[1].sizes().dropBack(2),
          "the shapes ", n[0].sizes(), " and ", n[1].sizes(),
          " differ in their batches, which only BatchMatMulV2 broadcasts");
  pinTinyBlocks({n[0], n[1]}, 2);
  DType dtype = isHalf(n.resultDType()) ? DType::Float32 : n.resultDType();
  auto side = [&](int index, StringRef adjoint) {
    return convert(n.flag(adjoint) ? conj(n[index]) : n[index], dtype);
  };
  return matmul(side(0, "adj_x"), side(1, "adj_y"), n.flag("adj_x"),
                n.flag("adj_y"));
}

/// A tensor with a label for each axis. The axes under an ellipsis have
/// negative labels, which count from the last of them.
struct Labelled {
  Expr tensor;
  Shape labels;

  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  int64_t axisOf(int64_t label) const {
    return llvm::find(labels, label) - labels.begin();
  }
  Shape axesOf(Dims some) const {
    Shape axes;
    for (int64_t label : some)
      axes.push_back(axisOf(label));
    return axes;
  }
};

Shape parseLabels(StringRef subscripts, int64_t underEllipsis) {
  auto [before, after] = subscripts.split("...");
  Shape labels(before.bytes_begin(), before.bytes_end());
  for (int64_t label = -underEllipsis; label < 0; ++label)
    labels.push_back(label);
  llvm::append_range(labels, after.bytes());
  return labels;
}

/// Returns a mask that is true where the indices along two axes are equal.
Expr diagonalMask(const Expr &x, int64_t first, int64_t second) {
  return x.emitter().iota(x.sizes(), first) ==
         x.emitter().iota(x.sizes(), second);
}

/// Takes the diagonal of repeated labels, and sums over those not `needed`.
Labelled simplify(Labelled x, function_ref<bool(int64_t)> needed) {
  Shape summed;
  for (auto [axis, label] : llvm::enumerate(x.labels)) {
    int64_t first = x.axisOf(label);
    auto here = static_cast<int64_t>(axis);
    require(x.tensor.extent(first) == x.tensor.extent(here),
            "a repeated label has two sizes");
    if (first != here)
      x.tensor = select(diagonalMask(x.tensor, first, here), x.tensor, 0);
    if (first != here || !needed(label))
      summed.push_back(here);
  }
  return {reduceSum(x.tensor, summed),
          hlo::pick(x.labels, hlo::otherDimensions(x.labels.size(), summed))};
}

Labelled contract(Labelled a, Labelled b, Dims output) {
  Shape batch;
  Shape contracted;
  for (int64_t label : a.labels) {
    if (!b.has(label))
      continue;
    (llvm::is_contained(output, label) ? batch : contracted).push_back(label);
    if (label >= 0)
      continue;
    Sizes first = a.tensor.sizes();
    Sizes second = b.tensor.sizes();
    Size &size = first[a.axisOf(label)];
    Size &other = second[b.axisOf(label)];
    size = other = broadcastShapes(size, other)[0];
    a.tensor = broadcastTo(a.tensor, first);
    b.tensor = broadcastTo(b.tensor, second);
  }
  Shape labels = batch;
  llvm::copy_if(a.labels, std::back_inserter(labels),
                [&](int64_t l) { return !b.has(l); });
  llvm::copy_if(b.labels, std::back_inserter(labels),
                [&](int64_t l) { return !a.has(l); });
  return {dot(a.tensor, b.tensor, a.axesOf(contracted), b.axesOf(contracted),
              a.axesOf(batch), b.axesOf(batch)),
          labels};
}

/// Orders the axes as `output` does. A label that repeats there makes a
/// diagonal.
Expr arrange(const Labelled &x, Dims output) {
  Labelled result{{}, output};
  Shape distinct;
  for (int64_t label : output) {
    require(x.has(label), ErrorKind::Unsupported,
            "the equation's output has a label that no input has");
    if (!llvm::is_contained(distinct, label))
      distinct.push_back(label);
  }
  result.tensor = broadcastInDim(transpose(x.tensor, x.axesOf(distinct)),
                                 x.tensor.sizes().pick(x.axesOf(output)),
                                 result.axesOf(distinct));
  for (auto [axis, first] : llvm::enumerate(result.axesOf(output)))
    if (std::cmp_not_equal(axis, first))
      result.tensor =
          select(diagonalMask(result.tensor, first, static_cast<int64_t>(axis)),
                 result.tensor, 0);
  return result.tensor;
}

Expr einsum(Node &n) {
  auto [left, right] = n.stringAttr("equation").split("->");
  SmallVector<StringRef, 2> subscripts;
  left.split(subscripts, ',');
  require(n.numInputs() <= 2 && std::ssize(subscripts) == n.numInputs(),
          ErrorKind::Unsupported,
          "the equation does not fit one or two inputs");
  std::vector<Labelled> inputs;
  int64_t widest = 0;
  for (auto [tensor, own] : llvm::zip(n.inputs(), subscripts)) {
    int64_t extra =
        own.contains("...") ? tensor.rank() - std::ssize(own) + 3 : 0;
    inputs.push_back({tensor, parseLabels(own, extra)});
    require(std::ssize(inputs.back().labels) == tensor.rank(),
            "the subscripts '", own, "' do not fit the shape ", tensor.sizes());
    widest = std::max(widest, extra);
  }
  require(widest == 0 || right.contains("..."),
          "the equation's output lacks the '...' of its inputs");
  Shape output = parseLabels(right, widest);
  auto reduced = [&](size_t index) {
    return simplify(inputs[index], [&](int64_t label) {
      return llvm::is_contained(output, label) ||
             (inputs.size() == 2 && inputs[1 - index].has(label));
    });
  };
  return arrange(inputs.size() == 1 ? reduced(0)
                                    : contract(reduced(0), reduced(1), output),
                 output);
}

Expr crossProduct(Node &n) {
  require(n[0].sizes() == n[1].sizes() && n[0].extent(-1) == 3,
          "both inputs must have one shape, with a last axis of size 3");
  Exprs components;
  for (int64_t i = 0; i < 3; ++i)
    components.push_back(at(n[0], (i + 1) % 3, -1) * at(n[1], (i + 2) % 3, -1) -
                         at(n[0], (i + 2) % 3, -1) * at(n[1], (i + 1) % 3, -1));
  return stack(components, -1);
}

} // namespace

void addProductRules(RuleTable &ops) {
  ops.addWidened("MatMul SparseMatMul", [](Node &n) {
    n.ignore({"a_is_sparse", "b_is_sparse"});
    return matrixProduct(n, n.flag("transpose_a"), n.flag("transpose_b"));
  });
  ops.addWidened("BatchMatMul BatchMatMulV2 BatchMatMulV3", batchProduct);
  ops.addWidened("Einsum", einsum);
  ops.addWidened("Cross", crossProduct);
}

} // namespace statelift::lowering
