// TensorFlow's fused LSTM and GRU ops. Their matrices have the rows for the
// input first, and then those for the state.

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Recurrence.h"

namespace statelift::lowering {
namespace {

/// The inputs that all the LSTM ops have, in order from `first`.
struct LstmInputs {
  LstmInputs(Node &n, int64_t first, size_t rank)
      : x(n.tensor(first, rank)), previousCell(n.tensor(first + 1, 2)),
        previousHidden(n[first + 2]), weights(n[first + 3]),
        bias(n[first + 7]) {
    Size units = previousCell.extent(1);
    requireShapes(n, {first + 1, first + 2}, {x.extent(-2), units});
    requireShapes(n, first + 3, {x.extent(-1) + units, 4 * units});
    requireShapes(n, first + 7, 4 * units);
    cell.hasCandidateSecond = !n.name().ends_with("V2");
    if (n.attr("forget_bias"))
      cell.forgetBias = n.floatAttr("forget_bias");
    if (n.attr("cell_clip"))
      cell.clip = n.floatAttr("cell_clip");
    if (n.flag("use_peephole")) {
      requireShapes(n, {first + 4, first + 5, first + 6}, units);
      cell.peepholes = {n[first + 4], n[first + 5], n[first + 6]};
    }
  }

  Expr inputWeights() const { return sliceAxis(weights, 0, 0, x.extent(-1)); }
  Expr stateWeights() const {
    return sliceAxis(weights, 0, x.extent(-1), weights.extent(0));
  }
  /// The shape of the state at each step of `x`, or at its one step.
  Sizes stateShape() const {
    return joinSizes({x.sizes().dropBack(), previousCell.extent(1)});
  }

  Expr x, previousCell, previousHidden, weights, bias;
  LstmCell cell;
};

LstmStep lstmStepOf(const Exprs &saved) {
  return {saved[0], saved[1], saved[2], saved[3], saved[4], saved[5]};
}

Exprs lstmCell(Node &n) {
  LstmInputs in(n, 0, 2);
  Expr gates = matmul(concat({in.x, in.previousHidden}, 1), in.weights);
  return in.cell.step(gates + in.bias, in.previousCell).all();
}

Exprs lstmCellGradient(Node &n) {
  LstmInputs in(n, 0, 2);
  requireShapes(n, {8, 9, 10, 11, 12, 13, 14, 15}, in.stateShape());
  LstmStep step = lstmStepOf(n.inputs(8));
  auto [gates, previousCell] =
      in.cell.gradients(step, in.previousCell, n[14], n[15]);
  Exprs results{previousCell, gates};
  llvm::append_range(
      results, in.cell.peepholeGradients(gates, in.previousCell, step.cell));
  return results;
}

/// Returns the input seq_len_max, which a call may decide.
Term stepsToRun(Node &n, Size length) {
  Expr count = n.tensor(0, kScalar);
  requireAtRunTime((count >= 0) & (count <= length), "seq_len_max is ", count,
                   ", but must be in [0, ", length, "]");
  return count.isKnown() ? Term(n.size(0)) : convert(count, DType::Int32);
}

Exprs blockLstm(Node &n) {
  LstmInputs in(n, 1, 3);
  Expr fromInput = dot(in.x, in.inputWeights(), 2, 0) + in.bias;
  Expr recurrent = in.stateWeights();
  Steps initial{{in.previousCell, in.previousHidden},
                Exprs(7, n.emit.zeros(in.stateShape(), in.x.dtype()))};
  return runSteps(initial, stepsToRun(n, in.x.extent(0)), Direction::Forwards,
                  [&](const Expr &time, const Exprs &state) {
                    LstmStep step = in.cell.step(
                        atTime(fromInput, time) + matmul(state[1], recurrent),
                        state[0]);
                    return Steps{{step.cell, step.hidden}, step.all()};
                  })
      .outputs;
}

/// Returns the state before each step, given that after each.
Expr statesBefore(const Expr &first, const Expr &after) {
  return sliceAxis(concat({expandDims(first, 0), after}, 0), 0, 0,
                   after.extent(0));
}

Exprs blockLstmGradient(Node &n) {
  LstmInputs in(n, 1, 3);
  requireShapes(n, {9, 10, 11, 12, 13, 14, 15, 16, 17}, in.stateShape());
  Size length = in.x.extent(0);
  Term count = stepsToRun(n, length);
  Exprs saved = n.inputs(9, 3);
  Expr cellsBefore = statesBefore(in.previousCell, saved[1]);
  Expr recurrent = in.stateWeights();
  Exprs given = n.inputs(16);
  Sizes gateShape = joinSizes({in.x.sizes().dropBack(), in.bias.count()});
  Steps run = runSteps(
      {Exprs(2, like(in.previousCell, 0)),
       {n.emit.zeros(gateShape, in.x.dtype())}},
      count, Direction::Backwards, [&](const Expr &time, const Exprs &later) {
        Exprs rows;
        for (const Expr &sequence : saved)
          rows.push_back(atTime(sequence, time));
        auto [gates, cell] =
            in.cell.gradients(lstmStepOf(rows), atTime(cellsBefore, time),
                              later[0] + atTime(given[0], time),
                              later[1] + atTime(given[1], time));
        return Steps{{cell, dot(gates, recurrent, 1, 1)}, {gates}};
      });

  // The steps that did not run may hold NaN, which must not reach a sum.
  auto ran = [&](const Expr &sequence) {
    return !count.expr && std::get<Size>(count.literal).is(length)
               ? sequence
               : select(n.emit.iota(sequence.sizes(), 0) < count, sequence, 0);
  };
  Expr gates = run.outputs[0];
  Expr rows = concat({in.x, statesBefore(in.previousHidden, n[15])}, 2);
  Exprs results{dot(gates, in.inputWeights(), 2, 1), run.state[0], run.state[1],
                dot(ran(rows), gates, {0, 1}, {0, 1})};
  llvm::append_range(results, in.cell.peepholeGradients(gates, ran(cellsBefore),
                                                        ran(saved[1])));
  results.push_back(reduceSum(gates, {0, 1}));
  return results;
}

void requireGruShapes(Node &n) {
  n.requireRanks({2, 2});
  Size units = n[1].extent(1);
  Size rows = n[0].extent(1) + units;
  requireShapes(n, 1, {n[0].extent(0), units});
  requireShapes(n, 2, {rows, 2 * units});
  requireShapes(n, 3, {rows, units});
  requireShapes(n, 4, 2 * units);
  requireShapes(n, 5, units);
}

Exprs gruCell(Node &n) {
  requireGruShapes(n);
  Expr x = n[0];
  Expr previous = n[1];
  Exprs gates =
      splitGates(logistic(matmul(concat({x, previous}, 1), n[2]) + n[4]), 2);
  Expr reset = gates[0];
  Expr update = gates[1];
  Expr candidate = tanh(matmul(concat({x, previous * reset}, 1), n[3]) + n[5]);
  return {reset, update, candidate,
          update * (previous - candidate) + candidate};
}

Exprs gruCellGradient(Node &n) {
  requireGruShapes(n);
  requireAlike(n, {1, 6, 7, 8, 9});
  Expr previous = n[1];
  Expr reset = n[6];
  Expr update = n[7];
  Expr hidden = n[9];
  // Returns the gradients of the input and of the state that `weights` took.
  auto through = [&](const Expr &gradient, const Expr &weights) {
    Expr both = dot(gradient, weights, 1, 1);
    return std::pair(sliceAxis(both, 1, 0, n[0].extent(1)),
                     sliceAxis(both, 1, n[0].extent(1), both.extent(1)));
  };
  Expr candidate = tanhGradient(n[8], hidden * (1 - update));
  auto [xOfCandidate, resetState] = through(candidate, n[3]);
  Expr gates = concat({logisticGradient(reset, resetState * previous),
                       logisticGradient(update, hidden * (previous - n[8]))},
                      1);
  auto [xOfGates, stateOfGates] = through(gates, n[2]);
  return {xOfGates + xOfCandidate,
          stateOfGates + resetState * reset + hidden * update, candidate,
          gates};
}

} // namespace

void addRecurrentBlockRules(RuleTable &ops) {
  ops.addWidened("LSTMBlockCell", lstmCell);
  ops.addWidened("LSTMBlockCellGrad", lstmCellGradient);
  ops.addWidened("BlockLSTM BlockLSTMV2", blockLstm);
  ops.addWidened("BlockLSTMGrad BlockLSTMGradV2", blockLstmGradient);
  ops.addWidened("GRUBlockCell", gruCell);
  ops.addWidened("GRUBlockCellGrad", gruCellGradient);
}

} // namespace statelift::lowering
