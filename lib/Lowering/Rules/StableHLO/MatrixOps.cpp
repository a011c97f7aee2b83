// Factorizations and solvers: StableHLO's two ops, and the LAPACK routines that
// JAX calls on a CPU. A routine reports a failure by a status for each matrix,
// from which JAX makes NaN, and never by an error.

#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/Matrices.h"
#include "Lowering/Rules/StableHLO/Interpreter.h"

namespace statelift::lowering::stablehlo {
namespace {

Expr matricesOf(Instruction &n, size_t index = 0) {
  Expr a = n[index];
  require(a.rank() >= 2 && isFloat(partOf(a.dtype())),
          "it needs matrices of floats or complex numbers");
  return a;
}

NamedAttribute flag(Instruction &n, StringRef name, bool value) {
  return {name, n.emit.builder.getBoolAttr(value)};
}

/// Returns one of the letters by which LAPACK is told what to do.
int64_t option(Instruction &n, StringRef name) {
  return n.attributes
      .dictionary(n.attributes.find("mhlo.backend_config")
                      ? "mhlo.backend_config"
                      : "backend_config")
      .integer(name);
}

Expr transposed(const Expr &x) { return moveAxis(x, -1, -2); }

Expr isNotFinite(const Expr &x) {
  return ~(isFinite(real(x)) & isFinite(imag(x)));
}

Expr statusOf(const Expr &failures) {
  return convert(reduceMax(failures, {-2, -1}), DType::Int32);
}

Expr choleskyFactor(const Expr &a, bool isLower) {
  return isLower ? cholesky(a) : adjoint(cholesky(adjoint(a)));
}

struct TriangularSystem {
  bool isLeft, isLower, hasUnitDiagonal, isTransposed, isConjugated;
};

Expr solveSystem(Instruction &n, TriangularSystem system) {
  Expr a = matricesOf(n);
  Expr b = matricesOf(n, 1);
  // To solve x a = b is to solve the transposes from the left.
  bool isAdjoint = system.isTransposed == system.isLeft;
  Expr x = solveTriangular(system.isConjugated == isAdjoint ? a : conj(a),
                           system.isLeft ? b : transposed(b),
                           {system.isLower, system.hasUnitDiagonal, isAdjoint});
  return system.isLeft ? x : transposed(x);
}

Expr triangularSolve(Instruction &n) {
  constexpr int64_t kTranspose = 2;
  constexpr int64_t kAdjoint = 3;
  int64_t form = n.attributes.integer("transpose_a");
  return solveSystem(n, {n.attributes.integer("left_side") != 0,
                         n.attributes.integer("lower") != 0,
                         n.attributes.integer("unit_diagonal") != 0,
                         form == kTranspose || form == kAdjoint,
                         form == kAdjoint});
}

Expr trsm(Instruction &n) {
  int64_t form = option(n, "trans_x");
  Expr x = solveSystem(n, {option(n, "side") == 'L', option(n, "uplo") == 'L',
                           option(n, "diag") == 'U', form != 'N', form == 'C'});
  // Earlier versions of JAX pass a factor.
  return n.operands.size() > 2 && n[2].dtype() == x.dtype() ? x * n[2] : x;
}

Exprs potrf(Instruction &n) {
  Expr a = matricesOf(n);
  bool isLower = option(n, "uplo") == 'L';
  Expr factor = choleskyFactor(a, isLower);
  Expr isKept = isLower ? rowNumbers(a) < columnNumbers(a)
                        : rowNumbers(a) > columnNumbers(a);
  return {select(isKept, a, factor), statusOf(isNan(factor))};
}

/// Returns the row, from 1, that each row is exchanged with in turn, so as to
/// reach the `permutation`.
Expr exchangesFor(const Expr &permutation) {
  Emitter &emit = permutation.emitter();
  Expr places = emit.iota(permutation.sizes(), permutation.axis(-1));
  auto exchange = [&](Expr k, const Exprs &state) {
    Expr wanted = expandDims(take(permutation, k, -1), -1);
    Expr displaced = expandDims(take(state[0], k, -1), -1);
    Expr isSource = (state[0] == wanted) & (places >= k);
    Expr source = reduceMax(select(isSource, places, 0), -1, Keep);
    return Exprs{select(isSource, displaced, state[0]),
                 select(places == k, source + 1, state[1])};
  };
  return emit.repeat(permutation.extent(-1), {places, places}, exchange)[1];
}

/// A matrix that is not square is filled up with zeros, which are never taken
/// as a pivot ahead of its own elements.
Exprs getrf(Instruction &n) {
  Expr a = matricesOf(n);
  Size rows = a.extent(-2);
  Size columns = a.extent(-1);
  Size order = maxSize(rows, columns);
  Size least = minSize(rows, columns);
  Exprs lu = eliminate(
      padAxis(padAxis(a, 0, -2, 0, order - rows), 0, -1, 0, order - columns));
  Expr factors = sliceAxis(sliceAxis(lu[0], -2, 0, rows), -1, 0, columns);
  return {factors, sliceAxis(exchangesFor(lu[1]), -1, 0, least),
          statusOf((rowNumbers(a) == columnNumbers(a)) & (factors == 0))};
}

Exprs geqrf(Instruction &n) {
  Expr a = matricesOf(n);
  Exprs packed = reflectionsOf(a);
  return {packed[0], sliceAxis(conj(squeeze(packed[1], -2)), -1, 0,
                               minSize(a.extent(-2), a.extent(-1)))};
}

Expr orgqr(Instruction &n) {
  Expr packed = matricesOf(n);
  return multiplyReflections(packed, expandDims(conj(n[1]), -2),
                             n[1].extent(-1), packed.extent(-1));
}

Exprs syevd(Instruction &n) {
  Expr a = matricesOf(n);
  orderOf(a);
  a = option(n, "uplo") == 'L' ? a : adjoint(a);
  Expr isBad = isNotFinite(a) & (rowNumbers(a) >= columnNumbers(a));
  Exprs found = lowerAs("SelfAdjointEigV2", {select(isBad, 0, a)},
                        {a.dtype(), a.dtype()});
  return {found[1], real(found[0]), statusOf(isBad)};
}

Exprs gesdd(Instruction &n) {
  Expr a = matricesOf(n);
  int64_t mode = option(n, "mode");
  Exprs found = lowerAs("Svd", {a}, {a.dtype(), a.dtype(), a.dtype()},
                        {flag(n, "compute_uv", mode != 'N'),
                         flag(n, "full_matrices", mode == 'A')});
  // Vectors that were not asked for are never read.
  auto unread = [&](size_t index) {
    Shape shape = n.resultType(index).shape.value_or(Shape());
    llvm::replace(shape, vhlo::Type::kOpen, int64_t{1});
    return n.emit.zeros(shape, a.dtype());
  };
  return {a, real(found[0]), mode == 'N' ? unread(2) : found[1],
          mode == 'N' ? unread(3) : adjoint(found[2]),
          statusOf(isNotFinite(a))};
}

/// It takes the three diagonals from the lowest up. JAX reads only the
/// solution, which is already NaN for a singular system.
Exprs gtsv(Instruction &n) {
  Expr b = matricesOf(n, 3);
  Expr x =
      lowerAs("TridiagonalSolve", {stack({n[2], n[1], n[0]}, -2), b}, b.dtype(),
              {flag(n, "partial_pivoting", true),
               flag(n, "perturb_singular", false)})[0];
  return {n[0], n[1], n[2], x, n.emit.zeros(batchOf(b), DType::Int32)};
}

} // namespace

void addMatrixOps(Formulas &ops) {
  ops.add("cholesky", [](Instruction &n) {
    return choleskyFactor(matricesOf(n), n.attributes.integer("lower") != 0);
  });
  ops.add("triangular_solve", triangularSolve);
}

void addLapackTargets(Formulas &targets) {
  auto addRoutine = [&](StringRef forReal, StringRef forComplex,
                        const Formulas::Formula &formula) {
    for (char dtype : {'s', 'd'})
      targets.add(text("lapack_", dtype, forReal, "_ffi"), formula);
    for (char dtype : {'c', 'z'})
      targets.add(text("lapack_", dtype, forComplex, "_ffi"), formula);
  };
  addRoutine("trsm", "trsm", trsm);
  addRoutine("potrf", "potrf", potrf);
  addRoutine("getrf", "getrf", getrf);
  addRoutine("geqrf", "geqrf", geqrf);
  addRoutine("orgqr", "ungqr", orgqr);
  addRoutine("syevd", "heevd", syevd);
  addRoutine("gesdd", "gesdd", gesdd);
  addRoutine("gtsv", "gtsv", gtsv);
}

} // namespace statelift::lowering::stablehlo
