#include "Lowering/Rules/CudnnNetwork.h"

#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {

CudnnNetwork::CudnnNetwork(Node &n)
    : mode(static_cast<Mode>(
          n.choice("rnn_mode", {"rnn_relu", "rnn_tanh", "lstm", "gru"}))),
      directions(
          n.choice("direction", {"unidirectional", "bidirectional"}) ? 2 : 1),
      dropout(n.floatAttr("dropout")),
      inputMode(static_cast<InputMode>(n.choice(
          "input_mode", {"linear_input", "skip_input", "auto_select"}))),
      projected(n.attr("num_proj") ? n.intAttr("num_proj") : 0) {
  n.ignore({"seed", "seed2"});
  require(projected == 0 ||
              (mode == Mode::Lstm && 0 < projected && projected <= INT32_MAX),
          "num_proj is ", projected,
          ", but only an LSTM has a projection, of a positive size");
}

void CudnnNetwork::setSizes(int64_t numLayers, Size numUnits, Size inputSize) {
  require(0 < numLayers && numLayers <= INT32_MAX && numUnits > 0 &&
              inputSize >= 0,
          "it cannot have ", numLayers, " layers of ", numUnits, " units on ",
          inputSize, " inputs");
  layers = numLayers;
  units = numUnits;
  inputs = inputSize;
  skipsFirstInput = inputMode != InputMode::Linear && inputs == units;
  require(skipsFirstInput || inputMode != InputMode::Skip,
          "skip_input needs as many inputs as units, but there are ", inputs,
          " and ", units);
}

int64_t CudnnNetwork::gates() const {
  if (mode == Mode::Lstm)
    return 4;
  return mode == Mode::Gru ? 3 : 1;
}

std::array<Sizes, 3> CudnnNetwork::matrixShapes(int64_t pass) const {
  Size width = pass < directions ? inputs : directions * outputs();
  return {Sizes{gates() * units, skipsInput(pass) ? 0 : width},
          Sizes{gates() * units, outputs()},
          Sizes{projects() ? projected : 0, units}};
}

Size CudnnNetwork::numParameters() const {
  auto inPass = [&](int64_t pass) {
    Size count = 2 * gates() * units;
    for (const Sizes &shape : matrixShapes(pass))
      count += shape.product();
    return count;
  };
  return directions *
         (inPass(0) + Sizes{layers - 1, inPass(directions)}.product());
}

CudnnWeights CudnnNetwork::reorderGates(CudnnWeights weights) const {
  if (!hasSwappedGates || gates() == 1)
    return weights;
  int64_t first = mode == Mode::Gru ? 0 : 2;
  for (Expr *rows : {&weights.input, &weights.recurrent, &weights.inputBias,
                     &weights.recurrentBias}) {
    Exprs parts;
    for (int64_t gate : llvm::seq(gates()))
      parts.push_back(sliceAxis(*rows, 0, gate * units, (gate + 1) * units));
    std::swap(parts[first], parts[first + 1]);
    *rows = concat(parts, 0);
  }
  return weights;
}

std::vector<CudnnWeights> CudnnNetwork::unpack(const Expr &parameters) const {
  requireShape("its input 'params'", parameters.sizes(), numParameters());
  Size offset = 0;
  auto next = [&](const Sizes &shape) {
    Size start = std::exchange(offset, offset + shape.product());
    return reshape(sliceAxis(parameters, 0, start, offset), shape);
  };
  std::vector<CudnnWeights> all;
  for (int64_t pass : llvm::seq(passes())) {
    auto [input, recurrent, projection] = matrixShapes(pass);
    all.push_back({next(input), next(recurrent), next(projection)});
  }
  for (CudnnWeights &weights : all) {
    weights.inputBias = next(gates() * units);
    weights.recurrentBias = next(gates() * units);
    weights = reorderGates(weights);
  }
  return all;
}

Expr CudnnNetwork::pack(ArrayRef<CudnnWeights> passes) const {
  Exprs parts;
  Exprs biases;
  for (const CudnnWeights &pass : passes) {
    CudnnWeights weights = reorderGates(pass);
    llvm::append_values(parts, flatten(weights.input),
                        flatten(weights.recurrent),
                        flatten(weights.projection));
    llvm::append_values(biases, weights.inputBias, weights.recurrentBias);
  }
  llvm::append_range(parts, biases);
  return concat(parts, 0);
}

} // namespace statelift::lowering
