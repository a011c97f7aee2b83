#include "Lowering/Builder/StrictFloat.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

/// Integer division by zero is an error in TensorFlow, and not a value.
Expr divisor(const Expr &b) {
  if (isInteger(b.dtype()))
    b.emitter().check(b != 0, "integer division by zero");
  return b;
}

/// Divides strictly by a very large constant, whose inverse would underflow.
/// XLA would otherwise multiply by that inverse.
Expr divide(const Expr &a, const Expr &b) {
  std::optional<Tensor> known =
      isFloat(b.dtype()) ? fixedValue(b) : std::nullopt;
  bool isVast = known && llvm::any_of(llvm::seq(known->size()), [&](int64_t i) {
                  return std::abs(std::get<double>(known->get(i))) >
                         largestFinite(b.dtype()) / 4;
                });
  return isVast ? strictQuotient(a, b) : a / b;
}

Expr integerPower(Expr base, Expr exponent) {
  base.emitter().check(exponent >= 0,
                       "an integer is raised to the negative power {}",
                       {exponent});
  Expr power = like(base + exponent, 1);
  Exprs state{power, like(power, base), like(power, exponent)};
  return base.emitter().repeat(static_cast<int64_t>(8 * sizeOf(base.dtype())),
                               state, [](Expr, const Exprs &s) {
                                 return Exprs{
                                     select((s[2] & 1) != 0, s[0] * s[1], s[0]),
                                     square(s[1]), s[2] >> 1};
                               })[0];
}

Expr power(Node &n) {
  if (isInteger(n[0].dtype()))
    return integerPower(n[0], n[1]);
  // The commonest powers are quicker as products.
  std::optional<Tensor> known =
      n[1].rank() == 0 ? fixedValue(n[1]) : std::nullopt;
  if (known && known->get(0) == Scalar(1.0))
    return n[0];
  if (known && known->get(0) == Scalar(2.0))
    return square(n[0]);
  if (known && known->get(0) == Scalar(3.0) && !isHalf(n[0].dtype()))
    return square(n[0]) * n[0];
  return pow(n[0], n[1]);
}

Expr equal(Node &n) {
  // The shapes are stored in variables, since the reversed views would not keep
  // temporaries alive.
  Sizes first = n[0].sizes();
  Sizes second = n[1].sizes();
  if (!n.flag("incompatible_shape_error"))
    for (auto [a, b] : llvm::zip(llvm::reverse(first), llvm::reverse(second)))
      if (a != b && a != 1 && b != 1)
        return n.emit.scalar(0.0, DType::Bool);
  return n[0] == n[1];
}

Expr cast(Node &n) {
  DType from = n[0].dtype();
  DType to = n.resultDType();
  require(!n.flag("Truncate") || !isFloat(partOf(from)) ||
              !isFloat(partOf(to)) ||
              sizeOf(partOf(from)) <= sizeOf(partOf(to)),
          ErrorKind::Unsupported, "a cast that truncates is not supported");
  // A complex number is cast by its real part alone, even to bool. A float that
  // is beyond an integer's range saturates.
  return convert(isComplex(to) ? n[0] : real(n[0]), to);
}

/// Reinterprets the bytes of `x`. A cast to a narrower dtype adds a last axis,
/// and one to a wider dtype removes it.
Expr reinterpret(Expr x, DType to) {
  auto from = static_cast<int64_t>(sizeOf(x.dtype()));
  auto size = static_cast<int64_t>(sizeOf(to));
  if (from == size && !isComplex(x.dtype()) && !isComplex(to))
    return bitcast(x, to);
  Sizes shape = from > size ? joinSizes({x.sizes(), from / size}) : x.sizes();
  if (from < size) {
    require(x.extent(-1) == size / from, "the last axis must have size ",
            size / from);
    shape.pop_back();
  }
  if (isComplex(x.dtype()))
    x = stack({real(x), imag(x)}, -1);

  // The elements are split into bytes, least significant first, and then
  // reassembled.
  auto shifts = [&](DType dtype) {
    return 8 * x.emitter().iota(static_cast<int64_t>(sizeOf(dtype)), 0, dtype);
  };
  DType source = *findDType(Kind::Unsigned, sizeOf(x.dtype()));
  DType target = *findDType(Kind::Unsigned, sizeOf(partOf(to)));
  Expr bytes = convert(expandDims(bitcast(x, source), -1) >> shifts(source),
                       DType::UInt8);
  bytes = reshape(bytes, joinSizes({shape,
                                    {isComplex(to) ? 2 : 1,
                                     static_cast<int64_t>(sizeOf(target))}}));
  Expr words = bitcast(reduceSum(convert(bytes, target) << shifts(target), -1),
                       partOf(to));
  return isComplex(to) ? complex(at(words, 0, -1), at(words, 1, -1))
                       : squeeze(words, -1);
}

/// TensorFlow clamps the amount of a shift.
Expr shiftAmount(const Expr &amount) {
  return clamp(amount, 0, 8 * sizeOf(amount.dtype()) - 1);
}

Expr populationCount(Node &n) {
  DType dtype = *findDType(Kind::Unsigned, sizeOf(n[0].dtype()));
  Expr counts = bitcast(n[0], dtype);
  // Each step adds neighbouring fields, which makes them twice as wide.
  size_t bits = 8 * sizeOf(dtype);
  for (size_t width = 1; width < bits; width *= 2) {
    uint64_t evenFields = llvm::maxUIntN(bits) / ((uint64_t{1} << width) + 1);
    counts = (counts & evenFields) + ((counts >> width) & evenFields);
  }
  return convert(counts, DType::UInt8);
}

/// Lowers tf.Select. Unlike SelectV2, it does not broadcast, and a vector
/// condition selects whole rows.
Expr selectRows(Node &n) {
  Expr condition = n[0];
  if (condition.rank() == 1 && n[1].rank() > 1 &&
      condition.count() == n[1].extent(0))
    condition = broadcastInDim(condition, n[1].sizes(), 0);
  require(n[1].sizes() == n[2].sizes() &&
              (condition.rank() == 0 || condition.sizes() == n[1].sizes()),
          "the shapes ", n[0].sizes(), ", ", n[1].sizes(), " and ",
          n[2].sizes(), " differ");
  return select(condition, n[1], n[2]);
}

Expr nextAfter(Node &n) {
  Expr from = like(n[0] + n[1], n[0]);
  Expr bits = bitcast(from, *findDType(Kind::Signed, sizeOf(from.dtype())));
  Expr outwards = (n[1] > from) == (from > 0);
  Expr next = bitcast(select(outwards, bits + 1, bits - 1), from.dtype());
  Expr smallest = withSignOf(bitcast(like(bits, 1), from.dtype()), n[1]);
  return select(isNan(from) | isNan(n[1]), kNaN,
                select(from == n[1], n[1], select(from == 0, smallest, next)));
}

/// Checks that the update has the variable's shape, and returns `result`.
Expr updated(Node &n, const Expr &result) {
  require(n[0].sizes() == n[1].sizes(), "the variable has shape ", n[0].sizes(),
          ", but the update ", n[1].sizes());
  return result;
}

Expr clip(Node &n) {
  for (int64_t limit : {1, 2})
    if (n[limit].rank() > 0)
      requireAlike(n, {0, limit});
  // As in TensorFlow, a limit that is NaN clips nothing.
  Expr below = mapParts(
      n[0], n[2], [](Expr x, Expr high) { return select(high < x, high, x); });
  return mapParts(below, n[1],
                  [](Expr x, Expr low) { return select(x < low, low, x); });
}

/// Adds the rule of a gradient op whose inputs are the forward op's output `y`,
/// then the gradient `dy` of that output.
void addGradient(RuleTable &ops, StringRef names,
                 Expr (*gradient)(Expr y, Expr dy)) {
  ops.addWidened(names, [=](Node &n) {
    require(n[0].count() == n[1].count(), "a gradient of shape ", n[1].sizes(),
            " does not fit the shape ", n[0].sizes());
    return gradient(n[0], reshape(n[1], n[0].sizes()));
  });
}

void addGradients(RuleTable &ops) {
  addGradient(ops, "SigmoidGrad",
              [](Expr y, Expr dy) { return dy * (y * (1 - y)); });
  addGradient(ops, "TanhGrad",
              [](Expr y, Expr dy) { return dy * (1 - square(y)); });
  // These derivatives have a pole. Where the incoming gradient is zero, as at a
  // masked element, the result is zero and not NaN.
  addGradient(ops, "ReciprocalGrad InvGrad", [](Expr y, Expr dy) {
    return select(dy == 0, 0, -(dy * square(conj(y))));
  });
  addGradient(ops, "RsqrtGrad", [](Expr y, Expr dy) {
    return select(dy == 0, 0, -0.5 * (dy * conj(y)) * square(conj(y)));
  });
  addGradient(ops, "SqrtGrad", [](Expr y, Expr dy) {
    return select(dy == 0, 0,
                  mapParts(dy, [](Expr part) { return part / 2; }) / conj(y));
  });
}

void addArithmetic(RuleTable &ops) {
  ops.add("Add AddV2", Trait::CannotFail, [](Node &n) { return n[0] + n[1]; });
  ops.add("Sub", Trait::CannotFail, [](Node &n) { return n[0] - n[1]; });
  ops.add("Mul", Trait::CannotFail, [](Node &n) { return n[0] * n[1]; });
  ops.add("Div RealDiv", [](Node &n) { return divide(n[0], divisor(n[1])); });
  ops.add("TruncateDiv", [](Node &n) {
    Expr quotient = strictQuotient(n[0], divisor(n[1]));
    return isFloat(quotient.dtype())
               ? select(quotient < 0, ceil(quotient), floor(quotient))
               : quotient;
  });
  ops.add("Mod TruncateMod", [](Node &n) { return n[0] % divisor(n[1]); });
  ops.add("FloorDiv", [](Node &n) { return floorDivide(n[0], divisor(n[1])); });
  ops.add("FloorMod", [](Node &n) { return floorModulo(n[0], divisor(n[1])); });
  ops.add("DivNoNan",
          [](Node &n) { return select(n[1] == 0, 0, n[0] / n[1]); });
  ops.add("MulNoNan",
          [](Node &n) { return select(n[1] == 0, 0, n[0] * n[1]); });
  ops.add("Xdivy", [](Node &n) { return select(n[0] == 0, 0, n[0] / n[1]); });
  ops.addWidened(
      "Xlogy", [](Node &n) { return select(n[0] == 0, 0, n[0] * log(n[1])); });
  ops.addWidened("Xlog1py", [](Node &n) {
    return select(n[0] == 0, 0, n[0] * log1p(n[1]));
  });
  ops.add("Maximum", Trait::CannotFail,
          [](Node &n) { return max(n[0], n[1]); });
  ops.add("Minimum", Trait::CannotFail,
          [](Node &n) { return min(n[0], n[1]); });
  ops.add("ClipByValue", clip);
  ops.add("Pow", power);
  ops.add("Atan2", [](Node &n) { return atan2(n[0], n[1]); });
  ops.add("NextAfter", nextAfter);
  ops.add("SquaredDifference",
          [](Node &n) { return conj(n[0] - n[1]) * (n[0] - n[1]); });

  ops.add("Neg", Trait::CannotFail, [](Node &n) { return -n[0]; });
  ops.add("Reciprocal Inv", [](Node &n) { return 1 / n[0]; });
  ops.addUnary("Abs ComplexAbs", Trait::CannotFail, abs);
  ops.addUnary("Ceil", ceil);
  ops.addUnary("Cos", cos);
  ops.addUnary("Exp", Trait::CannotFail, exp);
  ops.addUnary("Expm1", expm1);
  ops.addUnary("Floor", floor);
  ops.addUnary("Log", Trait::CannotFail, log);
  ops.addUnary("Log1p", log1p);
  ops.addUnary("Round Rint", round);
  ops.addUnary("Rsqrt", rsqrt);
  ops.addUnary("Sigmoid", Trait::CannotFail, logistic);
  ops.addUnary("Sign", sign);
  ops.addUnary("Sin", sin);
  ops.addUnary("Sqrt", Trait::CannotFail, sqrt);
  ops.addUnary("Square", Trait::CannotFail, square);
  ops.addUnary("Tan", tan);
  ops.addUnary("Tanh", Trait::CannotFail, tanh);

  ops.add("Complex", [](Node &n) { return complex(n[0], n[1]); });
  ops.add("Angle", [](Node &n) { return atan2(imag(n[0]), real(n[0])); });
  ops.addUnary("Conj", conj);
  ops.addUnary("Imag", imag);
  ops.addUnary("Real", real);
}

void addLogic(RuleTable &ops) {
  ops.add("Equal", Trait::CannotFail, equal);
  ops.add("NotEqual", Trait::CannotFail, [](Node &n) { return ~equal(n); });
  ops.add("Greater", Trait::CannotFail, [](Node &n) { return n[0] > n[1]; });
  ops.add("GreaterEqual", Trait::CannotFail,
          [](Node &n) { return n[0] >= n[1]; });
  ops.add("Less", Trait::CannotFail, [](Node &n) { return n[0] < n[1]; });
  ops.add("LessEqual", Trait::CannotFail, [](Node &n) { return n[0] <= n[1]; });
  ops.add("ApproximateEqual", [](Node &n) {
    requireAlike(n, {0, 1});
    return abs(n[0] - n[1]) <= n.floatAttr("tolerance");
  });
  ops.addUnary("IsFinite", isFinite);
  ops.addUnary("IsInf", isInfinite);
  ops.addUnary("IsNan", isNan);
  ops.add("SelectV2", Trait::OnlyMovesElements,
          [](Node &n) { return select(n[0], n[1], n[2]); });

  ops.add("LogicalAnd BitwiseAnd", Trait::CannotFail,
          [](Node &n) { return n[0] & n[1]; });
  ops.add("LogicalOr BitwiseOr", Trait::CannotFail,
          [](Node &n) { return n[0] | n[1]; });
  ops.add("LogicalNot Invert", Trait::CannotFail,
          [](Node &n) { return ~n[0]; });
  ops.add("BitwiseXor", [](Node &n) { return n[0] ^ n[1]; });
  ops.add("LeftShift", [](Node &n) { return n[0] << shiftAmount(n[1]); });
  ops.add("RightShift", [](Node &n) { return n[0] >> shiftAmount(n[1]); });
  ops.add("PopulationCount", populationCount);
}

} // namespace

void addElementwiseRules(RuleTable &ops) {
  ops.addAllWith(Trait::Elementwise, [&] {
    addArithmetic(ops);
    addLogic(ops);
    ops.add("Cast", Trait::CannotFail, cast);
  });
  addGradients(ops);
  ops.add("AssignAddVariableOp",
          [](Node &n) { return updated(n, n[0] + n[1]); });
  ops.add("AssignSubVariableOp",
          [](Node &n) { return updated(n, n[0] - n[1]); });
  ops.add("Select", Trait::OnlyMovesElements, selectRows);
  ops.add("ToBool", Trait::CannotFail, [](Node &n) {
    return n[0].rank() == 0 ? convert(n[0], DType::Bool)
                            : n.emit.number(n[0].count(), DType::Bool);
  });
  ops.add("Bitcast",
          [](Node &n) { return reinterpret(n[0], n.resultDType()); });
}

} // namespace statelift::lowering
