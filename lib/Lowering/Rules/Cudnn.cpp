// cuDNN's recurrent networks and their gradients. Each pass multiplies its
// whole input ahead of its loop over time. A gradient runs the network again,
// so the reserve space between the two ops holds nothing. It has one
// element if the gates are swapped, which is how the gradient learns that.

#include "Dialect/TF/GateOrder.h"
#include "Lowering/Rules/CudnnNetwork.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Recurrence.h"
#include "Lowering/Rules/RepeatedSize.h"

namespace statelift::lowering {
namespace {

using Mode = CudnnNetwork::Mode;

/// A state is the hidden values, and then an LSTM's cell.
using State = Exprs;

struct GruStep {
  GruStep(const Expr &fromInput, const Expr &fromState)
      : input(splitGates(fromInput, 3)), state(splitGates(fromState, 3)),
        reset(logistic(input[0] + state[0])),
        update(logistic(input[1] + state[1])),
        candidate(tanh(input[2] + reset * state[2])) {}

  Exprs input, state;
  Expr reset, update, candidate;
};

/// Returns the next state, before any projection. The two arguments that start
/// with "from" are the terms of the gates.
State nextState(Mode mode, const Expr &fromInput, const Expr &fromState,
                const State &state) {
  if (mode == Mode::Gru) {
    GruStep step(fromInput, fromState);
    return {(1 - step.update) * step.candidate + step.update * state[0]};
  }
  Expr gates = fromInput + fromState;
  if (mode != Mode::Lstm)
    return {mode == Mode::Relu ? max(gates, 0) : tanh(gates)};
  LstmStep step = LstmCell().step(gates, state[1]);
  return {step.hidden, step.cell};
}

/// The gradients of nextState's arguments.
struct CellGradients {
  Expr fromInput, fromState;
  /// This leaves out what flows through `fromState`.
  State state;
};

CellGradients cellGradients(Mode mode, const Expr &fromInput,
                            const Expr &fromState, const State &state,
                            const State &gradient) {
  if (mode == Mode::Gru) {
    GruStep step(fromInput, fromState);
    Expr candidate =
        tanhGradient(step.candidate, gradient[0] * (1 - step.update));
    Expr reset = logisticGradient(step.reset, candidate * step.state[2]);
    Expr update = logisticGradient(step.update,
                                   gradient[0] * (state[0] - step.candidate));
    return {concat({reset, update, candidate}, 1),
            concat({reset, update, candidate * step.reset}, 1),
            {gradient[0] * step.update}};
  }
  Expr gates = fromInput + fromState;
  if (mode != Mode::Lstm) {
    Expr result = mode == Mode::Relu ? select(gates > 0, gradient[0], 0)
                                     : tanhGradient(tanh(gates), gradient[0]);
    return {result, result, {like(state[0], 0)}};
  }
  LstmCell cell;
  auto [result, previousCell] = cell.gradients(
      cell.step(gates, state[1]), state[1], gradient[1], gradient[0]);
  return {result, result, {like(state[0], 0), previousCell}};
}

struct PassGradients {
  Expr input;
  State initial;
  CudnnWeights weights;
};

/// One direction of one layer, run on a sequence whose first axis is time.
class Pass {
public:
  /// `lengths` is a column of each sequence's length, or null.
  Pass(const CudnnNetwork &network, int64_t index, const CudnnWeights &weights,
       const Expr &input, const State &initial, const Expr &lengths);

  Expr output() const { return run.outputs[0]; }
  const State &finalState() const { return run.state; }
  PassGradients gradients(const Expr &ofOutput,
                          const State &ofFinalState) const;

private:
  Steps step(const Expr &time, const State &state) const;
  Steps stepBack(const Expr &time, const State &later,
                 const Expr &ofOutput) const;
  /// Takes `value` for the sequences that have not ended at `time`, and
  /// `otherwise` for the rest.
  Expr whileWithin(const Expr &time, const Expr &value, Term otherwise) const {
    return lengths ? select(time < lengths, value, otherwise) : value;
  }
  Expr zeroSequence(Size width) const {
    return input.emitter().zeros(joinSizes({input.sizes().dropBack(), width}),
                                 input.dtype());
  }

  const CudnnNetwork &network;
  CudnnWeights weights;
  Expr input, lengths;
  bool skipsInput, isReversed;
  Expr fromInput;
  /// Its outputs are each step's result, its `fromState`, and then the state
  /// before it. Pruning drops those that no gradient reads.
  Steps run;
};

Pass::Pass(const CudnnNetwork &network, int64_t index,
           const CudnnWeights &weights, const Expr &input, const State &initial,
           const Expr &lengths)
    : network(network), weights(weights), input(input), lengths(lengths),
      skipsInput(network.skipsInput(index)),
      isReversed(index % network.directions == 1),
      fromInput((skipsInput ? concat(Exprs(network.gates(), input), 2)
                            : dot(input, weights.input, 2, 1)) +
                weights.inputBias) {
  Exprs outputs{zeroSequence(network.outputs()), like(fromInput, 0)};
  for (const Expr &part : initial)
    outputs.push_back(zeroSequence(part.extent(1)));
  run = runSteps(
      {initial, outputs}, input.extent(0),
      isReversed ? Direction::Backwards : Direction::Forwards,
      [&](const Expr &time, const State &state) { return step(time, state); });
}

Steps Pass::step(const Expr &time, const State &state) const {
  Expr fromState =
      dot(state[0], weights.recurrent, 1, 1) + weights.recurrentBias;
  State next =
      nextState(network.mode, atTime(fromInput, time), fromState, state);
  if (network.projects())
    next[0] = dot(next[0], weights.projection, 1, 1);
  Exprs outputs{whileWithin(time, next[0], 0), fromState};
  llvm::append_range(outputs, state);
  for (auto [part, old] : llvm::zip(next, state))
    part = whileWithin(time, part, old);
  return {next, outputs};
}

/// Its outputs are the gradients of `fromInput`, of `fromState` and of the
/// step's result, and then that result before its projection.
Steps Pass::stepBack(const Expr &time, const State &later,
                     const Expr &ofOutput) const {
  Expr inputTerm = atTime(fromInput, time);
  Expr stateTerm = atTime(run.outputs[1], time);
  State state;
  for (const Expr &sequence : llvm::drop_begin(run.outputs, 2))
    state.push_back(atTime(sequence, time));
  State gradient = later;
  gradient[0] = gradient[0] + atTime(ofOutput, time);
  for (Expr &part : gradient)
    part = whileWithin(time, part, 0);
  Expr ofResult = gradient[0];
  if (network.projects())
    gradient[0] = matmul(ofResult, weights.projection);
  CellGradients cell =
      cellGradients(network.mode, inputTerm, stateTerm, state, gradient);
  State earlier = cell.state;
  earlier[0] = earlier[0] + matmul(cell.fromState, weights.recurrent);
  for (auto [part, old] : llvm::zip(earlier, later))
    part = whileWithin(time, part, old);
  return {earlier,
          {cell.fromInput, cell.fromState, ofResult,
           nextState(network.mode, inputTerm, stateTerm, state)[0]}};
}

PassGradients Pass::gradients(const Expr &ofOutput,
                              const State &ofFinalState) const {
  Steps back = runSteps({ofFinalState,
                         {like(fromInput, 0), like(fromInput, 0),
                          like(ofOutput, 0), zeroSequence(network.units)}},
                        input.extent(0),
                        isReversed ? Direction::Forwards : Direction::Backwards,
                        [&](const Expr &time, const State &later) {
                          return stepBack(time, later, ofOutput);
                        });
  Expr ofInputTerm = back.outputs[0];
  // The two terms of a gate have one gradient, except in a GRU.
  Expr ofStateTerm = back.outputs[network.mode == Mode::Gru ? 1 : 0];
  auto ofMatrix = [](const Expr &ofProduct, const Expr &factor) {
    return dot(ofProduct, factor, {0, 1}, {0, 1});
  };
  Sizes byGate = {input.extent(0), input.extent(1), network.gates(),
                  network.units};
  // A matrix that the pass lacks is empty, and so is its own gradient.
  return {skipsInput ? reduceSum(reshape(ofInputTerm, byGate), 2)
                     : dot(ofInputTerm, weights.input, 2, 0),
          back.state,
          {skipsInput ? weights.input : ofMatrix(ofInputTerm, input),
           ofMatrix(ofStateTerm, run.outputs[2]),
           network.projects() ? ofMatrix(back.outputs[2], back.outputs[3])
                              : weights.projection,
           reduceSum(ofInputTerm, {0, 1}), reduceSum(ofStateTerm, {0, 1})}};
}

/// Runs all the passes of a forward op, or of the op that it is the gradient
/// of. The two kinds start with the same inputs.
class Run {
public:
  Run(Node &n, bool isTraining);
  Run(const Run &) = delete;

  Exprs results() const;
  Exprs gradients() const;

private:
  /// Converts between the op's order of axes and ours, in which the batch is
  /// the second. It works either way.
  Expr reorder(const Expr &x) const {
    return isTimeMajor ? x : transpose(x, {1, 0, 2});
  }
  /// Returns the state of a pass, from the inputs at `index` and after it.
  State stateAt(int64_t index, int64_t pass) const;
  /// Returns one part of each pass's state, stacked in the op's order.
  Expr stacked(ArrayRef<State> states, size_t part) const;
  Expr readLengths() const;

  Node &n;
  CudnnNetwork network;
  bool isTimeMajor, hasLengths, isLstm;
  std::vector<Pass> passes;
  Expr output;
};

Run::Run(Node &n, bool isTraining)
    : n(n), network(n),
      isTimeMajor(!n.attr("time_major") || n.flag("time_major")),
      hasLengths(n.name().ends_with("V3")), isLstm(network.mode == Mode::Lstm),
      output(reorder(n.tensor(0, 3))) {
  Expr hidden = reorder(n.tensor(1, 3));
  Size units = isLstm ? n.tensor(2, 3).extent(2) : hidden.extent(2);
  network.setSizes(hidden.dim(0) / network.directions, units, output.extent(2));
  require(!isTraining || network.dropout == 0 || network.layers == 1,
          ErrorKind::Unsupported,
          "its dropout between layers draws cuDNN's own random numbers; save "
          "the model with is_training=False, or with dropout between "
          "single layers");
  auto stateShape = [&](Size width) {
    return isTimeMajor ? Sizes{network.passes(), output.extent(1), width}
                       : Sizes{output.extent(1), network.passes(), width};
  };
  requireShape("its input 'input_h'", n[1].sizes(),
               stateShape(network.outputs()));
  if (isLstm)
    requireShape("its input 'input_c'", n[2].sizes(), stateShape(units));
  bool isGradient = n.name().contains("Backprop");
  network.hasSwappedGates = isGradient ? n[hasLengths ? 11 : 10].count() == 1
                                       : n.flag(tf::kSwappedGates);
  std::vector<CudnnWeights> weights = network.unpack(n[3]);

  Expr lengths = hasLengths ? readLengths() : Expr();
  // The padding may hold NaN, which must not reach a weight's gradient.
  if (lengths && isGradient)
    output = select(n.emit.iota(output.sizes(), 0) < lengths, output, 0);
  while (std::ssize(passes) < network.passes()) {
    Exprs directions;
    while (std::ssize(directions) < network.directions) {
      int64_t index = std::ssize(passes);
      passes.emplace_back(network, index, weights[index], output,
                          stateAt(1, index), lengths);
      directions.push_back(passes.back().output());
    }
    output = concat(directions, 2);
  }
}

Expr Run::readLengths() const {
  Expr lengths = n[4];
  Size most = output.extent(0);
  requireShape("its input 'sequence_lengths'", lengths.sizes(),
               output.extent(1));
  // Keras repeats the full length, which then needs neither a check nor a mask.
  if (std::optional<Size> same = repeatedSize(lengths.value());
      same && same->is(most))
    return {};
  requireAtRunTime((lengths >= 0) & (lengths <= most), "the sequence length ",
                   lengths, " is not in [0, ", most, "]");
  return expandDims(lengths, 1);
}

State Run::stateAt(int64_t index, int64_t pass) const {
  State state;
  for (int64_t part : llvm::seq(isLstm ? 2 : 1))
    state.push_back(at(n[index + part], pass, isTimeMajor ? 0 : 1));
  return state;
}

Expr Run::stacked(ArrayRef<State> states, size_t part) const {
  Exprs parts;
  for (const State &state : states)
    parts.push_back(state[part]);
  return stack(parts, isTimeMajor ? 0 : 1);
}

Exprs Run::results() const {
  auto states = llvm::map_to_vector(passes, std::mem_fn(&Pass::finalState));
  Exprs results{reorder(output), stacked(states, 0),
                isLstm ? stacked(states, 1) : n.emit.zeros({}, output.dtype()),
                n.emit.zeros(network.hasSwappedGates ? 1 : 0, output.dtype())};
  if (n.name() != "CudnnRNN")
    results.push_back(n.emit.zeros(0, DType::Int8));
  return results;
}

Exprs Run::gradients() const {
  int64_t first = hasLengths ? 8 : 7;
  requireShapes(n, first, reorder(output).sizes());
  requireAlike(n, {1, first + 1});
  if (isLstm)
    requireAlike(n, {2, first + 2});
  std::vector<State> states(passes.size());
  std::vector<CudnnWeights> weights(passes.size());
  Expr gradient = reorder(n[first]);
  for (int64_t layer : llvm::reverse(llvm::seq(network.layers))) {
    Exprs ofOutputs = splitGates(gradient, network.directions);
    for (int64_t direction : llvm::seq(network.directions)) {
      int64_t index = layer * network.directions + direction;
      PassGradients pass = passes[index].gradients(ofOutputs[direction],
                                                   stateAt(first + 1, index));
      gradient = direction == 0 ? pass.input : gradient + pass.input;
      states[index] = pass.initial;
      weights[index] = pass.weights;
    }
  }
  return {reorder(gradient), stacked(states, 0),
          isLstm ? stacked(states, 1) : like(n[2], 0), network.pack(weights)};
}

} // namespace

void addCudnnRules(RuleTable &ops) {
  ops.addWidened("CudnnRNN CudnnRNNV2 CudnnRNNV3", [](Node &n) {
    return Run(n, n.flag("is_training")).results();
  });
  ops.addWidened(
      "CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3",
      [](Node &n) { return Run(n, /*isTraining=*/true).gradients(); });
}

} // namespace statelift::lowering
