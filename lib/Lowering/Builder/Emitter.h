// The expression builder. It emits StableHLO of static shape, and folds small
// constants as it goes. Operands that do not fit throw Error.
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
  Shape shape() const { return shapeOf(realPart); }
  int64_t rank() const { return std::ssize(shapeOf(realPart)); }
  int64_t size() const { return numElements(realPart); }
  /// The index of a dimension, which counts from the end if it is negative.
  int64_t axis(int64_t index) const;
  Shape axes(Dims indices) const;
  int64_t dim(int64_t index) const { return shapeOf(realPart)[axis(index)]; }

  /// The value of a tensor that is not complex.
  Value value() const;
  /// That value, or the real and the imaginary part.
  SmallVector<Value, 2> parts() const;

  /// Its elements, if it is real and has been folded to a constant.
  std::optional<Tensor> constant() const;

private:
  Emitter *owner = nullptr;
  Value realPart;
  Value imaginaryPart;
};

using Exprs = std::vector<Expr>;

class Emitter {
public:
  explicit Emitter(Block &block)
      : builder(OpBuilder::atBlockEnd(&block)),
        loc(block.getParentOp()->getLoc()) {}

  Expr constant(const Tensor &tensor);
  Expr scalar(Scalar value, DType dtype);
  Expr full(Dims shape, Scalar value, DType dtype);
  Expr zeros(Dims shape, DType dtype) { return full(shape, 0.0, dtype); }
  Expr vector(Dims values, DType dtype = DType::Int32);
  /// Each element's index along `axis`.
  Expr iota(Dims shape, int64_t axis, DType dtype = DType::Int32);

  /// Splits a value, which may be of complex type, into an Expr.
  Expr unpack(Value value);
  Value pack(const Expr &x);

  /// Emits an op with one result. `shape` matters only to ops that cannot infer
  /// it.
  template <typename Op, typename... Arguments>
  Expr make(DType dtype, Dims shape, Arguments &&...arguments) {
    return finish(Op::create(builder, loc, type(dtype, shape),
                             std::forward<Arguments>(arguments)...))[0];
  }
  /// Infers the shape of a new op's results, and folds it if that is cheap.
  Exprs finish(Operation *op);

  /// Gives `region` a block with arguments like `arguments`, and fills it with
  /// what `build` emits and returns.
  void fill(Region &region, ArrayRef<Expr> arguments,
            function_ref<Exprs(const Exprs &)> build);

  /// Runs `body` on `initial`, `trips` times. It gets the trip's int32 index.
  Exprs repeat(int64_t trips, const Exprs &initial,
               function_ref<Exprs(Expr, const Exprs &)> body);

  /// Runs `body` on `initial` while any element of `unfinished` is true.
  Exprs iterate(const Exprs &initial,
                function_ref<Expr(const Exprs &)> unfinished,
                function_ref<Exprs(const Exprs &)> body);

  /// Has the call fail unless all of `condition` holds. Each `{}` in `message`
  /// shows the next witness, at an element where it does not.
  /// Gives the check, or null if it is known to hold.
  Operation *check(const Expr &condition, StringRef message,
                   const Exprs &witnesses = {});

  RankedTensorType type(DType dtype, Dims shape) const {
    return tensorType(builder.getContext(), dtype, shape);
  }
  /// Regroups the `values` of `parts(like)`.
  Exprs regroup(ValueRange values, ArrayRef<Expr> like);

  /// Whether the code is for another compiler. It then cannot fall back on the
  /// host, and may run on an accelerator.
  bool isExport() const { return !samples; }

  OpBuilder builder;
  /// The node that is being lowered.
  Location loc;
  /// The node may be specialized to an argument of any size.
  bool mayKnowAnyArgument = false;
  /// The value of each argument in the call that the code is compiled for. An
  /// export has no such call.
  std::optional<ArrayRef<Tensor>> samples;
  /// The sizes to guess in this phase of the loops around the node.
  std::map<Guess::Site, int64_t> foreseenSizes;

private:
  int64_t numEmitted = 0;
};

SmallVector<Value> parts(ArrayRef<Expr> exprs);

/// Text from the model, made safe to be part of a check's message.
std::string literalText(StringRef source);

} // namespace statelift::lowering
