// The functions that rules are written with. Those with several operands
// broadcast them as NumPy does, and give a literal the dtype of the other
// operands.
#pragma once

#include "Lowering/Builder/KnownValues.h"

namespace statelift::lowering {

/// An operand that is either an Expr, a size or a literal number.
struct Term {
  Term(Expr expr) : expr(expr) {}
  Term(std::floating_point auto value) : literal(Scalar(double{value})) {}
  Term(std::signed_integral auto value) : literal(Size(value)) {}
  Term(std::unsigned_integral auto value) : literal(Scalar(uint64_t{value})) {}
  Term(Size size) : literal(size) {}

  /// Returns the Expr, or else the number as a scalar of `dtype`.
  Expr toExpr(Emitter &emit, DType dtype) const;

  Expr expr;
  std::variant<Scalar, Size> literal;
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
/// The shift is arithmetic for signed integers, and logical for unsigned ones.
Expr operator>>(Expr a, Term b);
Expr operator==(Term a, Term b);
Expr operator!=(Term a, Term b);
Expr operator<(Term a, Term b);
Expr operator<=(Term a, Term b);
Expr operator>(Term a, Term b);
Expr operator>=(Term a, Term b);
Expr operator-(Expr x);
/// The negation is logical for bool, and bitwise for integers.
Expr operator~(Expr x);

Expr max(Term a, Term b);
Expr min(Term a, Term b);
Expr clamp(Expr x, Term low, Term high);
Expr pow(Term base, Term exponent);
Expr atan2(Term y, Term x);
Expr select(Expr condition, Term a, Term b);
/// Division and remainder that round down, as Python's `//` and `%` do. Neither
/// checks for a zero divisor.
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
/// Rounds to the nearest integer, with ties to even.
Expr round(Expr x);
Expr rsqrt(Expr x);
Expr sin(Expr x);
Expr sqrt(Expr x);
Expr tan(Expr x);
Expr tanh(Expr x);
Expr square(Expr x);
Expr isNan(Expr x);
/// Returns `x` with each NaN replaced by `value`. If `x` is not floating, it is
/// returned unchanged.
Expr replaceNan(Expr x, Term value);
Expr isInfinite(Expr x);
Expr isFinite(Expr x);
Expr sign(Expr x);
/// Returns `magnitude`, which must not be negative, with the sign bit of `x`.
Expr withSignOf(Expr magnitude, Expr x);
/// Evaluates the polynomial with these coefficients, highest power first.
Expr polynomial(Expr x, ArrayRef<double> coefficients);

Expr convert(Expr x, DType dtype);
Expr bitcast(Expr x, DType dtype);
/// Converts `value` to the dtype of `model`, and broadcasts it to that shape.
Expr like(const Expr &model, Term value);

Sizes broadcastShapes(const Sizes &a, const Sizes &b);
/// Returns the largest finite value of a floating dtype. For an integer dtype,
/// it returns a number that saturates to the largest value.
double largestFinite(DType dtype);

// Complex.cpp. The arithmetic functions above call applyComplex for complex
// operands.

Expr complex(Expr real, Expr imaginary);
Expr real(Expr x);
Expr imag(Expr x);
Expr conj(Expr x);
/// Applies a linear function to the real and the imaginary part, or to `x`
/// itself if it is real.
Expr mapParts(const Expr &x, function_ref<Expr(Expr)> linear);
Expr mapParts(const Expr &a, const Expr &b,
              function_ref<Expr(Expr, Expr)> linear);
Expr applyComplex(hlo::Function function, Expr z);
Expr applyComplex(hlo::Function function, Expr a, Expr b);

// Movement.cpp.

Shape allAxes(const Expr &x);
Shape inversePermutation(Dims permutation);
Shape join(std::initializer_list<Dims> lists);

Expr reshape(Expr x, const Sizes &shape);
Expr flatten(Expr x);
Expr expandDims(Expr x, int64_t axis);
Expr squeeze(Expr x, int64_t axis);
/// Broadcasts `x` to `shape`, with its dimension `i` becoming dimension
/// `axes[i]`.
Expr broadcastInDim(Expr x, const Sizes &shape, Dims axes);
Expr broadcastTo(Expr x, const Sizes &shape);
Expr transpose(Expr x, Dims permutation);
Expr moveAxis(Expr x, int64_t from, int64_t to);
Expr reverse(Expr x, Dims axes);
Expr slice(Expr x, const Sizes &starts, const Sizes &limits, Dims strides = {});
Expr sliceAxis(Expr x, int64_t axis, Size start, Size limit);
/// Returns the slice at `index` along `axis`, with that axis removed.
Expr at(Expr x, Size index, int64_t axis = 0);
Expr concat(const Exprs &items, int64_t axis);
Expr stack(const Exprs &items, int64_t axis);
/// Pads `x` with `value`. Negative widths remove elements.
Expr pad(Expr x, Term value, const Sizes &low, const Sizes &high,
         Dims interior = {});
Expr padAxis(Expr x, Term value, int64_t axis, Size low, Size high);

// Indexing.cpp. None of these checks its indices: a slice or a gather clamps
// them, and a scatter skips them.

using Combiner = function_ref<Expr(Expr, Expr)>;

/// Emits a check that each index is in [0, limit).
void checkIndices(const Expr &indices, Term limit, StringRef what = "index");
/// If there are fewer `starts` than axes, the remaining ones are zero.
Expr dynamicSlice(Expr x, Exprs starts, const Sizes &sizes);
Expr dynamicUpdate(Expr x, Expr update, Exprs starts);
/// Gathers slices of `x`. The last axis of `indices` holds index vectors into
/// the given `axes`. In the result, the other axes of `indices` take the place
/// of the first of `axes`.
Expr gather(Expr x, Expr indices, Dims axes);
/// Does what NumPy's take does, except that `x` and `indices` share their first
/// `batchDims` axes.
Expr take(Expr x, Expr indices, int64_t axis, int64_t batchDims = 0);
/// Combines `updates` into slices of `x`. The last axis of `indices` holds
/// index vectors into the first axes of `x`. For complex numbers, `combine`
/// must be linear, since it is applied to each part.
Expr scatter(Expr x, Expr indices, Expr updates, Combiner combine);

/// A function that combines an existing element with its update.
using Update = Expr (*)(Expr, Expr);
Expr replace(Expr old, Expr update);
Expr add(Expr old, Expr update);
Expr multiply(Expr old, Expr update);
Expr larger(Expr old, Expr update);
Expr smaller(Expr old, Expr update);
/// Combines `updates` into the given `rows` of `x`, and skips rows that are out
/// of range.
Expr scatterRows(const Expr &x, const Expr &rows, const Expr &updates,
                 Update update);

// ReduceScanSort.cpp.

enum KeepDims : bool { DropDims = false, Keep = true };
using Reducer = function_ref<Exprs(const Exprs &, const Exprs &)>;

/// Reduces several tensors at once along `axes`. `initial` must be the identity
/// of `combine`, which must be associative and commutative.
Exprs reduceTogether(const Exprs &inputs, const Exprs &initial, Dims axes,
                     Reducer combine);
/// Reduces in the same way over each window that fits, with the windows
/// `strides` apart.
Exprs reduceWindows(const Exprs &inputs, const Exprs &initial, Dims window,
                    Dims strides, Reducer combine);
Expr reduceSum(Expr x, Dims axes, KeepDims keep = DropDims);
Expr reduceMean(Expr x, Dims axes, KeepDims keep = DropDims);
Expr reduceProduct(Expr x, Dims axes, KeepDims keep = DropDims);
Expr reduceMax(Expr x, Dims axes, KeepDims keep = DropDims);
Expr reduceMin(Expr x, Dims axes, KeepDims keep = DropDims);
/// Given two pairs of a value and its index, returns the pair with the larger
/// value, or with the smaller one unless `largest` is set. A tie goes to the
/// lower index.
Exprs preferFirst(const Exprs &a, const Exprs &b, bool largest);
/// Returns the index of the first largest, or first smallest, element along
/// `axis`.
Expr argExtreme(Expr x, int64_t axis, bool largest, DType dtype = DType::Int32);
/// Returns the inclusive scan: each element combined with all those before it
/// along `axis`.
Expr scan(Expr x, int64_t axis, Combiner combine);

/// Returns the int32 indices that stably sort the last axis. NaN is larger than
/// every number.
Expr argSort(Expr x, bool descending = false);

// Contractions.cpp.

/// Returns the discrete Fourier transform of complex numbers along `axis`.
Expr fourier(Expr x, int64_t axis, bool inverse);

struct ConvolutionWindow {
  Shape strides;
  Sizes low, high;
  Shape inputDilations, filterDilations;
  int64_t groups = 1;
};
/// Correlates `[batch, space..., channels]` with `[space..., in, out]`.
Expr convolve(Expr input, Expr filter, const ConvolutionWindow &window);

/// Contracts `a` with `b`. The result has the batch axes, then the remaining
/// axes of `a`, then those of `b`.
Expr dot(Expr a, Expr b, Dims aContracted, Dims bContracted, Dims aBatch = {},
         Dims bBatch = {});
/// Multiplies the matrices in the last two axes, and broadcasts the others.
Expr matmul(Expr a, Expr b, bool transposeA = false, bool transposeB = false);

} // namespace statelift::lowering
