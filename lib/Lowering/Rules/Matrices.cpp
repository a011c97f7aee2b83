#include "Lowering/Rules/Matrices.h"

namespace statelift::lowering {

Size orderOf(const Expr &matrices) {
  require(matrices.rank() >= 2 && matrices.extent(-1) == matrices.extent(-2),
          "the shape ", matrices.sizes(), " is not that of square matrices");
  return matrices.extent(-1);
}

Sizes batchOf(const Expr &matrices) {
  require(matrices.rank() >= 2, "the shape ", matrices.sizes(),
          " is not that of matrices");
  return matrices.sizes().dropBack(2);
}

Expr adjoint(const Expr &x) { return conj(moveAxis(x, -1, -2)); }

Expr rowNumbers(const Expr &x) {
  return x.emitter().iota({x.extent(-2), 1}, 0);
}

Expr columnNumbers(const Expr &x) {
  return x.emitter().iota({1, x.extent(-1)}, 1);
}

Expr row(const Expr &x, const Expr &index) {
  return take(x, expandDims(index, 0), -2);
}

Expr column(const Expr &x, const Expr &index) {
  return take(x, expandDims(index, 0), -1);
}

Expr diagonal(const Expr &x) {
  return reduceSum(select(rowNumbers(x) == columnNumbers(x), x, 0), -1);
}

Type typeFor(const Expr &x, Size rows, Size columns) {
  return x.emitter().type(x.dtype(), joinSizes({batchOf(x), {rows, columns}}));
}

Expr identityFor(const Expr &x, Size rows, Size columns) {
  Expr model =
      x.emitter().zeros(joinSizes({batchOf(x), {rows, columns}}), x.dtype());
  return like(model, rowNumbers(model) == columnNumbers(model));
}

Expr anyInMatrix(const Expr &flags) { return reduceMax(flags, {-2, -1}, Keep); }

Expr scaleOf(const Expr &x, Dims axes) {
  Expr largest = reduceMax(max(abs(real(x)), abs(imag(x))), axes, Keep);
  DType bits = *findDType(Kind::Signed, sizeOf(largest.dtype()));
  // Infinity's bits are exactly those of the exponent, so it serves as their
  // mask.
  Expr power =
      bitcast(bitcast(largest, bits) & bitcast(like(largest, kInfinity), bits),
              largest.dtype());
  return select((power > 0) & (power < kInfinity), power, 1);
}

Expr timesScale(const Expr &x, const Expr &scale) {
  return mapParts(x, [&](Expr part) { return part * scale; });
}

Expr overScale(const Expr &x, const Expr &scale) {
  return mapParts(x, [&](Expr part) { return part / scale; });
}

double epsilonOf(DType dtype) {
  return partOf(dtype) == DType::Float64
             ? std::numeric_limits<double>::epsilon()
             : std::numeric_limits<float>::epsilon();
}

Expr inDoublePrecision(const Expr &x) {
  return convert(x, isComplex(x.dtype()) ? DType::Complex128 : DType::Float64);
}

} // namespace statelift::lowering
