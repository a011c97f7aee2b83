#include "Lowering/Rules/Recurrence.h"

namespace statelift::lowering {
namespace {

/// Converts between the cell's order of gates and the usual one, either way.
Exprs reorder(const LstmCell &cell, Exprs gates) {
  if (cell.hasCandidateSecond)
    std::swap(gates[1], gates[2]);
  return gates;
}

/// Adds a peephole's share to `x`, if the cell has peepholes.
Expr withPeephole(const LstmCell &cell, size_t index, const Expr &x,
                  const Expr &seen) {
  return cell.peepholes.empty() ? x : x + seen * cell.peepholes[index];
}

} // namespace

Steps runSteps(const Steps &initial, Term count, Direction direction,
               function_ref<Steps(const Expr &, const Exprs &)> step) {
  if (initial.outputs[0].extent(0) == 0)
    return initial;
  Emitter &emit = initial.outputs[0].emitter();
  auto unpack = [&](ArrayRef<Expr> carried) {
    return Steps{carried.take_front(initial.state.size()),
                 carried.slice(initial.state.size(), initial.outputs.size())};
  };
  Exprs carried = initial.state;
  llvm::append_range(carried, initial.outputs);
  carried.push_back(emit.scalar(0.0, DType::Int32));
  Expr trips = count.toExpr(emit, DType::Int32);
  return unpack(emit.iterate(
      carried, [&](const Exprs &values) { return values.back() < trips; },
      [&](const Exprs &values) {
        Expr trip = values.back();
        Expr time = direction == Direction::Forwards ? trip : trips - 1 - trip;
        Steps before = unpack(values);
        Steps after = step(time, before.state);
        Exprs next = after.state;
        for (auto [sequence, row] : llvm::zip(before.outputs, after.outputs))
          next.push_back(dynamicUpdate(sequence, expandDims(row, 0), {time}));
        next.push_back(trip + 1);
        return next;
      }));
}

Expr atTime(const Expr &sequence, const Expr &time) {
  return squeeze(dynamicSlice(sequence, {time},
                              joinSizes({1, sequence.sizes().dropFront()})),
                 0);
}

Exprs splitGates(const Expr &x, int64_t count) {
  Size width = x.extent(-1) / count;
  Exprs gates;
  for (int64_t gate : llvm::seq(count))
    gates.push_back(sliceAxis(x, -1, gate * width, (gate + 1) * width));
  return gates;
}

Expr logisticGradient(const Expr &y, const Expr &gradient) {
  return y * (1 - y) * gradient;
}

Expr tanhGradient(const Expr &y, const Expr &gradient) {
  return (1 - y * y) * gradient;
}

LstmStep LstmCell::step(const Expr &gates, const Expr &previousCell) const {
  Exprs parts = reorder(*this, splitGates(gates, 4));
  LstmStep s;
  s.input = logistic(withPeephole(*this, 0, parts[0], previousCell));
  Expr forget = forgetBias == 0 ? parts[1] : parts[1] + forgetBias;
  s.forget = logistic(withPeephole(*this, 1, forget, previousCell));
  s.candidate = tanh(parts[2]);
  s.cell = s.candidate * s.input + previousCell * s.forget;
  if (clip > 0)
    s.cell = clamp(s.cell, -clip, clip);
  s.output = logistic(withPeephole(*this, 2, parts[3], s.cell));
  s.squashed = tanh(s.cell);
  s.hidden = s.squashed * s.output;
  return s;
}

LstmGradients LstmCell::gradients(const LstmStep &step,
                                  const Expr &previousCell,
                                  const Expr &cellGradient,
                                  const Expr &hiddenGradient) const {
  Expr output = logisticGradient(step.output, hiddenGradient * step.squashed);
  Expr cell = withPeephole(
      *this, 2,
      tanhGradient(step.squashed, hiddenGradient * step.output) + cellGradient,
      output);
  Expr input = logisticGradient(step.input, cell * step.candidate);
  Expr forget = logisticGradient(step.forget, cell * previousCell);
  Expr candidate = tanhGradient(step.candidate, cell * step.input);
  Expr previous = withPeephole(*this, 0, cell * step.forget, input);
  return {concat(reorder(*this, {input, forget, candidate, output}), -1),
          withPeephole(*this, 1, previous, forget)};
}

Exprs LstmCell::peepholeGradients(const Expr &gateGradients,
                                  const Expr &previousCell,
                                  const Expr &cell) const {
  if (peepholes.empty())
    return Exprs(3, cell.emitter().zeros(cell.extent(-1), cell.dtype()));
  Exprs gates = reorder(*this, splitGates(gateGradients, 4));
  Shape axes = allAxes(cell);
  axes.pop_back();
  return {reduceSum(gates[0] * previousCell, axes),
          reduceSum(gates[1] * previousCell, axes),
          reduceSum(gates[3] * cell, axes)};
}

} // namespace statelift::lowering
