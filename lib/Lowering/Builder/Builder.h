// The functions that rules are written with. Those of several operands
// broadcast them as numpy does, and give a literal the dtype of the others.
#pragma once

#include "Lowering/Builder/KnownValues.h"

namespace statelift::lowering {

/// An Expr, or a literal.
struct Term {
  Term(Expr expr) : expr(expr) {}
  Term(std::floating_point auto value) : literal(double{value}) {}
  Term(std::signed_integral auto value) : literal(int64_t{value}) {}
  Term(std::unsigned_integral auto value) : literal(uint64_t{value}) {}

  Expr expr;
  Scalar literal;
};

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Arithmetic.cpp. Integer division truncates, and maxima propagate NaN.

Expr operator+(Term a, Term b);
Expr operator-(Term a, Term b);
Expr operator*(Term a, Term b);
Expr operator/(Term a, Term b);
Expr operator%(Term a, Term b);
Expr operator&(Term a, Term b);
Expr operator|(Term a, Term b);
Expr operator^(Term a, Term b);
Expr operator<<(Expr a, Term b);
/// Keeps the sign of a signed integer.
Expr operator>>(Expr a, Term b);
Expr operator==(Term a, Term b);
Expr operator!=(Term a, Term b);
Expr operator<(Term a, Term b);
Expr operator<=(Term a, Term b);
Expr operator>(Term a, Term b);
Expr operator>=(Term a, Term b);
Expr operator-(Expr x);
/// Logical for bool, and bitwise for integers.
Expr operator~(Expr x);

Expr max(Term a, Term b);
Expr min(Term a, Term b);
Expr clamp(Expr x, Term low, Term high);
Expr pow(Term base, Term exponent);
Expr atan2(Term y, Term x);
Expr select(Expr condition, Term a, Term b);
/// Both round down, as Python's `//` and `%` do. Neither checks for zero.
Expr floorDivide(Expr a, Expr b);
Expr floorModulo(Expr a, Expr b);

Expr abs(Expr x);
Expr ceil(Expr x);
Expr cos(Expr x);
Expr exp(Expr x);
Expr expm1(Expr x);
Expr floor(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr logistic(Expr x);
/// Halves go to the even neighbour.
Expr round(Expr x);
Expr rsqrt(Expr x);
Expr sin(Expr x);
Expr sqrt(Expr x);
Expr tan(Expr x);
Expr tanh(Expr x);
Expr square(Expr x);
Expr isNan(Expr x);
/// `x` with `value` for each NaN. It may be of a dtype that has none.
Expr replaceNan(Expr x, Term value);
Expr isInfinite(Expr x);
Expr isFinite(Expr x);
Expr sign(Expr x);
/// `magnitude`, which must not be negative, with the sign bit of `x`.
Expr withSignOf(Expr magnitude, Expr x);
/// The polynomial with these coefficients, highest power first.
Expr polynomial(Expr x, ArrayRef<double> coefficients);

Expr convert(Expr x, DType dtype);
Expr bitcast(Expr x, DType dtype);
/// `value` in the dtype and the shape of `model`.
Expr like(const Expr &model, Term value);

Shape broadcastShapes(Dims a, Dims b);
/// The largest finite value, or for an integer, any that converts to it.
double largestFinite(DType dtype);

// Complex.cpp. The functions above call the last ones for complex operands.

Expr complex(Expr real, Expr imaginary);
Expr real(Expr x);
Expr imag(Expr x);
Expr conj(Expr x);
/// Applies a linear function to each part.
Expr mapParts(const Expr &x, function_ref<Expr(Expr)> linear);
Expr mapParts(const Expr &a, const Expr &b,
              function_ref<Expr(Expr, Expr)> linear);
Expr applyComplex(hlo::Function function, Expr z);
Expr applyComplex(hlo::Function function, Expr a, Expr b);

// Movement.cpp.

Shape allAxes(const Expr &x);
Shape inversePermutation(Dims permutation);
Shape join(std::initializer_list<Dims> lists);

Expr reshape(Expr x, Dims shape);
Expr flatten(Expr x);
Expr expandDims(Expr x, int64_t axis);
Expr squeeze(Expr x, int64_t axis);
/// Puts dimension `i` of `x` at `axes[i]` of `shape`.
Expr broadcastInDim(Expr x, Dims shape, Dims axes);
Expr broadcastTo(Expr x, Dims shape);
Expr transpose(Expr x, Dims permutation);
Expr moveAxis(Expr x, int64_t from, int64_t to);
Expr reverse(Expr x, Dims axes);
Expr slice(Expr x, Dims starts, Dims limits, Dims strides = {});
Expr sliceAxis(Expr x, int64_t axis, int64_t start, int64_t limit);
/// The slice at `index`, without that axis.
Expr at(Expr x, int64_t index, int64_t axis = 0);
Expr concat(const Exprs &items, int64_t axis);
Expr stack(const Exprs &items, int64_t axis);
/// Negative widths cut elements off.
Expr pad(Expr x, Term value, Dims low, Dims high, Dims interior = {});
Expr padAxis(Expr x, Term value, int64_t axis, int64_t low, int64_t high);

// Indexing.cpp. None of these checks its indices: a slice or a gather clamps
// them, and a scatter skips them.

using Combiner = function_ref<Expr(Expr, Expr)>;

/// Has the call fail unless each index is in [0, limit).
void checkIndices(const Expr &indices, Term limit, StringRef what = "index");
/// Starts that are missing at the end are zero.
Expr dynamicSlice(Expr x, Exprs starts, Dims sizes);
Expr dynamicUpdate(Expr x, Expr update, Exprs starts);
/// The slices that the vectors along the last axis of `indices` pick out of
/// the `axes` of `x`. Their batch takes the place of the first of those.
Expr gather(Expr x, Expr indices, Dims axes);
/// numpy's take, where `x` and `indices` share their first `batchDims` axes.
Expr take(Expr x, Expr indices, int64_t axis, int64_t batchDims = 0);
/// Combines `updates` into the slices that the vectors along the last axis of
/// `indices` pick out of the first axes of `x`. Linear for complex numbers.
Expr scatter(Expr x, Expr indices, Expr updates, Combiner combine);

/// How a scatter combines what is there with an update.
using Update = Expr (*)(Expr, Expr);
Expr replace(Expr old, Expr update);
Expr add(Expr old, Expr update);
Expr multiply(Expr old, Expr update);
Expr larger(Expr old, Expr update);
Expr smaller(Expr old, Expr update);
/// Combines `updates` into the `rows` of `x`, and skips those that it lacks.
Expr scatterRows(const Expr &x, const Expr &rows, const Expr &updates,
                 Update update);

// Reductions.cpp.

enum KeepDims : bool { DropDims = false, Keep = true };
using Reducer = function_ref<Exprs(const Exprs &, const Exprs &)>;

/// `initial` must be neutral, and `combine` associative and commutative.
Exprs reduceTogether(const Exprs &inputs, const Exprs &initial, Dims axes,
                     Reducer combine);
/// The same over each window that fits, `strides` apart.
Exprs reduceWindows(const Exprs &inputs, const Exprs &initial, Dims window,
                    Dims strides, Reducer combine);
Expr reduceSum(Expr x, Dims axes, KeepDims keep = DropDims);
Expr reduceMean(Expr x, Dims axes, KeepDims keep = DropDims);
Expr reduceProduct(Expr x, Dims axes, KeepDims keep = DropDims);
Expr reduceMax(Expr x, Dims axes, KeepDims keep = DropDims);
Expr reduceMin(Expr x, Dims axes, KeepDims keep = DropDims);
/// Of two pairs of a value and its index, the one whose value is the larger, or
/// the smaller. A tie goes to the lower index.
Exprs preferFirst(const Exprs &a, const Exprs &b, bool largest);
/// The index of the first largest, or smallest, element.
Expr argExtreme(Expr x, int64_t axis, bool largest, DType dtype = DType::Int32);
/// Each element combined with all before it along `axis`.
Expr scan(Expr x, int64_t axis, Combiner combine);

/// The int32 indices that put the last axis in order, with ties as they were.
/// NaN is above every number.
Expr argSort(Expr x, bool descending = false);

// Products.cpp.

/// The discrete Fourier transform of complex numbers along `axis`.
Expr fourier(Expr x, int64_t axis, bool inverse);

struct ConvolutionWindow {
  Shape strides, low, high, inputDilations, filterDilations;
  int64_t groups = 1;
};
/// Correlates `[batch, space..., channels]` with `[space..., in, out]`.
Expr convolve(Expr input, Expr filter, const ConvolutionWindow &window);

/// The result has the batch axes, the rest of `a`'s, then the rest of `b`'s.
Expr dot(Expr a, Expr b, Dims aContracted, Dims bContracted, Dims aBatch = {},
         Dims bBatch = {});
/// Multiplies the matrices in the last two axes, and broadcasts the others.
Expr matmul(Expr a, Expr b, bool transposeA = false, bool transposeB = false);

} // namespace statelift::lowering
