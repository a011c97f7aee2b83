// The expression builder. It emits StableHLO whose sizes are fixed or open, and
// folds small constants and arithmetic on sizes as it goes. Operands that do
// not fit throw Error.
#pragma once

#include "Base/Fail.h"
#include "Dialect/StableHLO/Ops.h"
#include "Dialect/Statelift/Guess.h"
#include "IR/Attributes.h"

#include <map>

namespace statelift::lowering {

class Emitter;
using Dims = ArrayRef<int64_t>;

/// A tensor of the program being built. A complex one is a pair of real ones,
/// so that what follows the lowering needs no complex arithmetic.
class Expr {
public:
  Expr() = default;
  Expr(Emitter &emitter, Value value, Value imaginary = nullptr)
      : owner(&emitter), realPart(value), imaginaryPart(imaginary) {}

  explicit operator bool() const { return realPart != nullptr; }
  Emitter &emitter() const { return *owner; }

  DType dtype() const {
    return imaginaryPart ? complexOf(dtypeOf(realPart)) : dtypeOf(realPart);
  }
  int64_t rank() const { return rankOf(realPart); }
  Sizes sizes() const { return sizesOf(realPart); }
  Size extent(int64_t index) const { return sizes()[axis(index)]; }
  /// Returns the number of elements.
  Size count() const { return countOf(realPart); }
  // These return the same as plain numbers, and so pin open sizes. The code is
  // then compiled again for each value of those.
  Shape shape() const { return shapeOf(realPart); }
  int64_t dim(int64_t index) const { return extent(index).pin(); }
  int64_t size() const { return numElements(realPart); }

  /// Returns the non-negative form of an axis, which counts from the end if it
  /// is negative. Throws Error if it is out of range.
  int64_t axis(int64_t index) const;
  Shape axes(Dims indices) const;

  /// Returns the IR value. Throws Error if the tensor is complex.
  Value value() const;
  /// Returns the one IR value of a real tensor, or the two of a complex one.
  SmallVector<Value, 2> parts() const;

  /// Whether it is small, and follows from constants and open sizes alone.
  bool isKnown() const;
  /// Returns the elements of a known tensor of signed integers or bools. This
  /// records guards for the comparisons that they depend on.
  std::optional<Sizes> knownSizes() const;
  /// Returns the elements of a known real tensor, and pins those that are open.
  std::optional<Tensor> constant() const;

private:
  Emitter *owner = nullptr;
  Value realPart;
  Value imaginaryPart;
};

using Exprs = std::vector<Expr>;

/// Marks an op whose results are small, and follow from constants and open
/// sizes alone, though not as formulas. The lowering removes the mark when it
/// ends.
inline constexpr StringLiteral kFromSizes = "statelift.from_sizes";

class Emitter {
public:
  explicit Emitter(Block &block)
      : builder(OpBuilder::atBlockEnd(&block)),
        loc(block.getParentOp()->getLoc()) {}

  Expr constant(const Tensor &tensor);
  Expr scalar(Scalar value, DType dtype);
  Expr full(const Sizes &shape, Scalar value, DType dtype);
  Expr zeros(const Sizes &shape, DType dtype) {
    return full(shape, 0.0, dtype);
  }
  /// Returns a vector of sizes, or one size as a scalar, in any numeric dtype.
  Expr vector(const Sizes &values, DType dtype = DType::Int32);
  Expr number(Size value, DType dtype = DType::Int32);
  /// Returns a tensor in which each element is its own index along `axis`.
  Expr iota(const Sizes &shape, int64_t axis, DType dtype = DType::Int32);

  /// Wraps an IR value in an Expr, splitting it into its parts if it is
  /// complex. `pack` is the inverse.
  Expr unpack(Value value);
  Value pack(const Expr &x);

  /// Emits an op with one result. `shape` matters only to ops that cannot infer
  /// it.
  template <typename Op, typename... Arguments>
  Expr make(DType dtype, const Sizes &shape, Arguments &&...arguments) {
    return finish(Op::create(builder, loc, type(dtype, shape),
                             std::forward<Arguments>(arguments)...))[0];
  }
  /// Infers the shape of a new op's results, and folds it if that is cheap.
  Exprs finish(Operation *op);

  /// Adds a block to `region` whose arguments have the types of `arguments`.
  /// `build` emits the block's ops, and returns the values that it yields.
  void fill(Region &region, ArrayRef<Expr> arguments,
            function_ref<Exprs(const Exprs &)> build);

  /// Emits a loop that applies `body` to `initial` `trips` times. The first
  /// argument of `body` is the iteration's int32 index.
  Exprs repeat(Size trips, const Exprs &initial,
               function_ref<Exprs(Expr, const Exprs &)> body);

  /// Emits a loop that applies `body` to `initial` while any element of
  /// `unfinished` is true.
  Exprs iterate(const Exprs &initial,
                function_ref<Expr(const Exprs &)> unfinished,
                function_ref<Exprs(const Exprs &)> body);

  /// Emits a check that fails the call unless all of `condition` is true. Each
  /// `{}` in `message` shows the next witness, at an element that fails.
  /// Returns the check, or null if it is known to hold. Throws Error at once if
  /// it would fail in every call.
  Operation *check(const Expr &condition, StringRef message,
                   const Exprs &witnesses = {});

  RankedTensorType type(DType dtype, const Sizes &shape) const {
    return tensorType(builder.getContext(), dtype, shape);
  }
  /// Groups `values`, which correspond to `parts(like)`, into Exprs again.
  Exprs regroup(ValueRange values, ArrayRef<Expr> like);

  /// Whether the code is for another compiler. It then cannot fall back on the
  /// host, and may run on an accelerator.
  bool isExport() const { return !samples; }

  OpBuilder builder;
  /// The location of the node that is being lowered.
  Location loc;
  /// If set, the node may be specialized to the value of any argument, and not
  /// only of small ones.
  bool mayKnowAnyArgument = false;
  /// The value of each argument in the call that the code is compiled for. An
  /// export has no such call.
  std::optional<ArrayRef<Tensor>> samples;
  /// The sizes to guess in the current phase of the enclosing loops.
  /// LoopPhases.cpp explains phases.
  std::map<Guess::Site, int64_t> phaseSizes;

private:
  /// Returns a constant, or a statelift.sizes op if an element is open.
  Expr tensorOf(const Sizes &elements, const Sizes &shape, DType dtype);
  Exprs fold(Operation *op);

  int64_t numEmitted = 0;
};

SmallVector<Value> parts(ArrayRef<Expr> exprs);

/// Escapes text from the model, so that no `{}` in it is taken for a
/// placeholder of a check's message.
std::string literalText(StringRef source);

} // namespace statelift::lowering
