// The ops that count a cuDNN network's parameters, and convert between their
// buffer and the canonical form. That has a matrix and a bias for each gate, in
// the buffer's own order.

#include "Lowering/Rules/CudnnNetwork.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

CudnnNetwork networkOf(Node &n) {
  CudnnNetwork network(n);
  network.setSizes(n.integer(0), n.size(1), n.size(2));
  return network;
}

/// Returns the shapes of the canonical matrices, and then of the biases.
std::vector<Sizes> canonicalShapes(Node &n, const CudnnNetwork &network) {
  int64_t biases = 2 * network.gates() * network.passes();
  int64_t matrices = biases + (network.projects() ? network.passes() : 0);
  bool hasTwoCounts = n.name().ends_with("V2");
  int64_t givenMatrices =
      n.intAttr(hasTwoCounts ? "num_params_weights" : "num_params");
  int64_t givenBiases =
      n.intAttr(hasTwoCounts ? "num_params_biases" : "num_params");
  require(givenMatrices == matrices && givenBiases == biases, "it has ",
          givenMatrices, " matrices and ", givenBiases,
          " biases, but the network has ", matrices, " and ", biases);
  require(matrices + biases <= n.numInputs() + n.numResults(),
          ErrorKind::DamagedFile, "it has too few inputs or results");
  std::vector<Sizes> shapes;
  for (int64_t pass : llvm::seq(network.passes())) {
    auto [input, recurrent, projection] = network.matrixShapes(pass);
    for (const Sizes &matrix : {input, recurrent})
      shapes.insert(shapes.end(), network.gates(), {network.units, matrix[1]});
    if (network.projects())
      shapes.push_back(projection);
  }
  shapes.insert(shapes.end(), biases, network.units);
  return shapes;
}

Exprs toCanonical(Node &n) {
  CudnnNetwork network = networkOf(n);
  requireShape("its input 'params'", n[3].sizes(), network.numParameters());
  Exprs parts;
  Size offset = 0;
  for (const Sizes &shape : canonicalShapes(n, network)) {
    Size start = std::exchange(offset, offset + shape.product());
    parts.push_back(reshape(sliceAxis(n[3], 0, start, offset), shape));
  }
  return parts;
}

/// Only the number of elements in each part matters, since savers flatten them.
Expr fromCanonical(Node &n) {
  std::vector<Sizes> shapes = canonicalShapes(n, networkOf(n));
  Exprs parts;
  for (const Sizes &shape : shapes) {
    int64_t index = 3 + std::ssize(parts);
    require(n[index].count() == shape.product(), "its input ", index,
            " has shape ", n[index].sizes(), ", but must have the elements of ",
            shape);
    parts.push_back(flatten(n[index]));
  }
  return concat(parts, 0);
}

} // namespace

void addCudnnParameterRules(RuleTable &ops) {
  ops.add("CudnnRNNParamsSize", [](Node &n) {
    return n.emit.vector(networkOf(n).numParameters(), n.resultDType());
  });
  ops.add("CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2", toCanonical);
  ops.add("CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2",
          fromCanonical);
}

} // namespace statelift::lowering
