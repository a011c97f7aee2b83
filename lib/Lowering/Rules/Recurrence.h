// What the fused recurrent ops share: the loop over time, and the LSTM cell.
#pragma once

#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {

/// The values of a recurrence that last from step to step, and those that
/// belong to one step. Of a whole run, the latter are stacked along a first
/// axis of time.
struct Steps {
  Exprs state;
  Exprs outputs;
};

enum class Direction : bool { Forwards, Backwards };

/// Runs `step` at each of the first `count` times, and writes its outputs over
/// the rows of `initial.outputs`. `step` is given the time and the state.
Steps runSteps(const Steps &initial, Term count, Direction direction,
               function_ref<Steps(const Expr &, const Exprs &)> step);

/// Returns the row of `sequence` at `time`.
Expr atTime(const Expr &sequence, const Expr &time);

/// Cuts the last axis of `x` into `count` equal parts.
Exprs splitGates(const Expr &x, int64_t count);

/// Each returns the gradient of a function's input, from its output `y` and the
/// gradient of that.
Expr logisticGradient(const Expr &y, const Expr &gradient);
Expr tanhGradient(const Expr &y, const Expr &gradient);

/// What one step of an LSTM computes, in the order of LSTMBlockCell's results.
struct LstmStep {
  Exprs all() const {
    return {input, cell, forget, output, candidate, squashed, hidden};
  }

  Expr input, cell, forget, output, candidate;
  /// The tanh of `cell`.
  Expr squashed;
  Expr hidden;
};

struct LstmGradients {
  /// The gradient of the gates, before their activations.
  Expr gates;
  Expr previousCell;
};

struct LstmCell {
  /// `gates` holds the four gates side by side, before their activations.
  LstmStep step(const Expr &gates, const Expr &previousCell) const;
  /// As in TensorFlow, the gradient takes no notice of the clipping.
  LstmGradients gradients(const LstmStep &step, const Expr &previousCell,
                          const Expr &cellGradient,
                          const Expr &hiddenGradient) const;
  /// Returns the gradients of the three peepholes, summed over all axes but the
  /// last.
  Exprs peepholeGradients(const Expr &gateGradients, const Expr &previousCell,
                          const Expr &cell) const;

  /// The gates are the input, the forget gate, the candidate and the output,
  /// unless this swaps the middle two.
  bool hasCandidateSecond = false;
  double forgetBias = 0;
  /// The bound on the cell's magnitude, if it is positive.
  double clip = 0;
  /// The cell's weights in the input, forget and output gates, if it has any.
  Exprs peepholes;
};

} // namespace statelift::lowering
