#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/StableHLO/Interpreter.h"
#include "Lowering/Rules/Xla/Operations.h"

namespace statelift::lowering::stablehlo {
namespace {

bool isMinusInfinity(const Expr &x) {
  // To follow a chain of any length would take quadratic time over a module.
  constexpr int kMaxMoves = 4;
  Value value = x.parts()[0];
  for (int moves = 0; moves < kMaxMoves; ++moves)
    if (isa_and_present<hlo::BroadcastOp, hlo::ReshapeOp>(
            value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
  DenseElementsAttr constant = hlo::constantOf(value);
  return constant && constant.isSplat() && isFloat(x.dtype()) &&
         constant.getSplatValue<APFloat>().isNegInfinity();
}

Expr asKind(Kind kind, const Expr &x) {
  require(isInteger(x.dtype()), "it needs integers, not ", x.dtype());
  return bitcast(x, *findDType(kind, sizeOf(x.dtype())));
}

Expr shiftRight(Kind kind, const Expr &x, const Expr &amount) {
  return bitcast(asKind(kind, x) >> asKind(kind, amount), x.dtype());
}

Expr countOnes(Expr x) {
  return lowerAs("PopulationCount", {asKind(Kind::Unsigned, x)}, x.dtype())[0];
}

Expr countLeadingZeros(Expr x) {
  Expr smeared = asKind(Kind::Unsigned, x);
  for (size_t width = 1; width < 8 * sizeOf(x.dtype()); width *= 2)
    smeared = smeared | smeared >> width;
  return convert(countOnes(~smeared), x.dtype());
}

Expr power(Expr base, Expr exponent) {
  if (!isInteger(base.dtype()))
    return pow(base, exponent);
  // A negative power is zero unless the base is 1 or -1.
  Expr raised =
      lowerAs("Pow", {base, select(exponent < 0, exponent & 1, exponent)},
              base.dtype())[0];
  return select((exponent < 0) & (abs(base) != 1), 0, raised);
}

Expr cubeRoot(Expr x) {
  require(isFloat(x.dtype()), ErrorKind::Unsupported, "it needs floats");
  Expr wide = isHalf(x.dtype()) ? convert(x, DType::Float32) : x;
  Expr root = pow(abs(wide), 1.0 / 3);
  // A step of Newton's method makes up for the rounding of the exponent.
  root = select((root > 0) & isFinite(root),
                root + (abs(wide) / square(root) - root) / 3, root);
  return convert(withSignOf(root, wide), x.dtype());
}

Expr roundAwayFromZero(Expr x) {
  Expr whole = floor(abs(x));
  return withSignOf(select(abs(x) - whole >= 0.5, whole + 1, whole), x);
}

/// Unlike TensorFlow's, it keeps the sign of a zero.
Expr signOf(Expr x) {
  if (std::optional<Size> size = sizeIn(x.parts()[0]))
    return x.emitter().number(signOfSize(*size), x.dtype());
  return isFloat(x.dtype()) ? select(x > 0, 1, select(x < 0, -1, x)) : sign(x);
}

/// JAX's softmax takes the maximum with minus infinity, which would hide
/// attention from the engine.
Expr maximum(Expr a, Expr b) {
  return isMinusInfinity(a) ? like(a, b) : max(a, b);
}

Expr remainder(Instruction &n) {
  n.interpreter.division = SizeDivision::of(n[0], n[1]);
  return n[0] % n[1];
}

Expr choose(Instruction &n) {
  const std::optional<SizeDivision> &division = n.interpreter.division;
  Expr formula = division ? division->mend(n[0], n[1], n[2]) : Expr();
  return formula ? formula : select(n[0], n[1], n[2]);
}

Expr compare(Instruction &n) {
  constexpr int64_t kTotalOrder = 2;
  constexpr Expr (*kDirections[])(Term, Term) = {
      lowering::operator==, lowering::operator!=, lowering::operator>=,
      lowering::operator>, lowering::operator<=, lowering::operator<};
  int64_t direction = n.attributes.integer("comparison_direction");
  require(0 <= direction && direction < std::ssize(kDirections),
          ErrorKind::DamagedFile, "it has no direction");
  if (n.attributes.integer("compare_type") == kTotalOrder)
    return kDirections[direction](xla::totalOrder(n[0]), xla::totalOrder(n[1]));
  return kDirections[direction](n[0], n[1]);
}

} // namespace

void addElementwiseOps(Formulas &ops) {
  // Each function is as accurate as any `result_accuracy` can ask.
  constexpr std::pair<StringLiteral, Expr (*)(Expr)> kUnary[] = {
      {"abs", abs}, {"cbrt", cubeRoot}, {"ceil", ceil}, {"cosine", cos},
      {"count_leading_zeros", countLeadingZeros}, {"exponential", exp},
      {"exponential_minus_one", expm1}, {"floor", floor}, {"imag", imag},
      {"is_finite", isFinite}, {"log", log}, {"log_plus_one", log1p},
      {"logistic", logistic},
      {"negate", lowering::operator- },
       {"not", lowering::operator~},
        {"popcnt", countOnes},
        {"real", real},
        {"round_nearest_afz", roundAwayFromZero},
        {"round_nearest_even", round},
        {"rsqrt", rsqrt},
        {"sign", signOf},
        {"sine", sin},
        {"sqrt", sqrt},
        {"tan", tan},
        {"tanh", tanh}};
  for (auto [name, function] : kUnary)
    ops.add(name, [function](Instruction &n) { return function(n[0]); });

  constexpr std::pair<StringLiteral, Update> kBinary[] = {
      {"add", add},
      {"and", [](Expr a, Expr b) { return a & b; }},
      {"atan2", [](Expr y, Expr x) { return atan2(y, x); }},
      {"complex", complex},
      {"divide", [](Expr a, Expr b) { return a / b; }},
      {"maximum", maximum},
      {"minimum", smaller},
      {"multiply",
       [](Expr a, Expr b) { return a.dtype() == DType::Bool ? a & b : a * b; }},
      {"or", [](Expr a, Expr b) { return a | b; }},
      {"power", power},
      {"shift_left", [](Expr a, Expr b) { return a << b; }},
      {"shift_right_arithmetic",
       [](Expr a, Expr b) { return shiftRight(Kind::Signed, a, b); }},
      {"shift_right_logical",
       [](Expr a, Expr b) { return shiftRight(Kind::Unsigned, a, b); }},
      {"subtract", [](Expr a, Expr b) { return a - b; }},
      {"xor", [](Expr a, Expr b) { return a ^ b; }}};
  for (auto [name, function] : kBinary)
    ops.add(name, [function](Instruction &n) { return function(n[0], n[1]); });

  ops.add("remainder", remainder);
  ops.add("compare", compare);
  ops.add("select", choose);
  ops.add("clamp", [](Instruction &n) { return min(max(n[1], n[0]), n[2]); });
  ops.add("convert", [](Instruction &n) { return convert(n[0], n.dtype()); });
  ops.add("bitcast_convert",
          [](Instruction &n) { return lowerAs("Bitcast", {n[0]}, n.dtype()); });
  ops.add("reduce_precision", [](Instruction &n) {
    return xla::reducePrecision(n[0], n.attributes.integer("exponent_bits"),
                                n.attributes.integer("mantissa_bits"));
  });
}

} // namespace statelift::lowering::stablehlo
