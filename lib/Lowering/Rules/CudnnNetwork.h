// The shape of a cuDNN recurrent network, and the layout of its parameters.
//
// A pass is one direction of one layer. Passes are numbered by layer, and then
// by direction. The buffer of parameters holds the matrices of every pass, and
// then the biases of every pass.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// The parameters of one pass. Each matrix has a row for each of its outputs,
/// and the gates lie one after another. A matrix that the pass lacks is empty.
struct CudnnWeights {
  Expr input, recurrent, projection;
  Expr inputBias, recurrentBias;
};

class CudnnNetwork {
public:
  enum class Mode : uint8_t { Relu, Tanh, Lstm, Gru };

  /// Reads the op's attributes. `setSizes` must follow.
  explicit CudnnNetwork(Node &n);
  void setSizes(int64_t numLayers, Size numUnits, Size inputSize);

  int64_t gates() const;
  int64_t passes() const { return layers * directions; }
  /// The width of the hidden state, and of one direction's output.
  Size outputs() const { return projects() ? projected : units; }
  bool projects() const { return projected != 0 && units != projected; }
  /// Whether the pass adds its input to each gate as it is, with no matrix.
  bool skipsInput(int64_t pass) const {
    return pass < directions && skipsFirstInput;
  }

  Size numParameters() const;
  std::vector<CudnnWeights> unpack(const Expr &parameters) const;
  Expr pack(ArrayRef<CudnnWeights> passes) const;
  /// Returns the shapes of a pass's input, recurrent and projection matrices.
  std::array<Sizes, 3> matrixShapes(int64_t pass) const;

  Mode mode;
  int64_t directions;
  int64_t layers = 0;
  Size units, inputs;
  double dropout;
  /// Whether the buffer has the gates in the order of kSwappedGates.
  bool hasSwappedGates = false;

private:
  enum class InputMode : uint8_t { Linear, Skip, Automatic };

  /// Converts between the order of gates in the buffer and that of cuDNN.
  CudnnWeights reorderGates(CudnnWeights weights) const;

  InputMode inputMode;
  int64_t projected;
  bool skipsFirstInput = false;
};

} // namespace statelift::lowering
