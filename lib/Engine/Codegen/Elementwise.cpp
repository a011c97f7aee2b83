// StableHLO's elementwise ops. None may trap or be undefined for any operands.

#include "Engine/Codegen/Lanes.h"
#include "IR/Attributes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift::engine {
namespace {

using arith::CmpFPredicate;
using arith::CmpIPredicate;
using hlo::Function;

Value compare(LaneBuilder &b, hlo::Direction direction, DType dtype, Value x,
              Value y) {
  // In the order of hlo::Direction.
  constexpr CmpFPredicate kFloat[] = {CmpFPredicate::OEQ, CmpFPredicate::UNE,
                                      CmpFPredicate::OGE, CmpFPredicate::OGT,
                                      CmpFPredicate::OLE, CmpFPredicate::OLT};
  constexpr CmpIPredicate kSigned[] = {CmpIPredicate::eq,  CmpIPredicate::ne,
                                       CmpIPredicate::sge, CmpIPredicate::sgt,
                                       CmpIPredicate::sle, CmpIPredicate::slt};
  constexpr CmpIPredicate kUnsigned[] = {
      CmpIPredicate::eq,  CmpIPredicate::ne,  CmpIPredicate::uge,
      CmpIPredicate::ugt, CmpIPredicate::ule, CmpIPredicate::ult};
  auto index = static_cast<size_t>(direction);
  if (isFloat(dtype))
    return b.make<arith::CmpFOp>(kFloat[index], x, y);
  return b.make<arith::CmpIOp>(
      isSigned(dtype) ? kSigned[index] : kUnsigned[index], x, y);
}

/// Returns `y` if it beats `x` or is NaN. For a constant `y` that is one
/// instruction.
Value better(LaneBuilder &b, CmpFPredicate beats, Value x, Value y) {
  return b.make<arith::SelectOp>(
      b.make<arith::CmpFOp>(CmpFPredicate::UNO, y, y), y,
      b.make<arith::SelectOp>(b.make<arith::CmpFOp>(beats, y, x), y, x));
}

Value onFloats(LaneBuilder &b, Function function, ArrayRef<Value> operands) {
  Value x = operands.front();
  Value y = operands.back();
  switch (function) {
    // clang-format off
  case Function::Abs:       return b.make<math::AbsFOp>(x);
  case Function::Ceil:      return b.make<math::CeilOp>(x);
  case Function::Floor:     return b.make<math::FloorOp>(x);
  case Function::Negate:    return b.make<arith::NegFOp>(x);
  case Function::Round:     return b.make<math::RoundEvenOp>(x);
  case Function::Rsqrt:     return b.make<arith::DivFOp>(b.floatLike(x, 1), b.make<math::SqrtOp>(x));
  case Function::Sqrt:      return b.make<math::SqrtOp>(x);
  case Function::Add:       return b.make<arith::AddFOp>(x, y);
  case Function::Divide:    return b.make<arith::DivFOp>(x, y);
  case Function::Maximum:   return better(b, CmpFPredicate::OGT, x, y);
  case Function::Minimum:   return better(b, CmpFPredicate::OLT, x, y);
  case Function::Multiply:  return b.make<arith::MulFOp>(x, y);
  case Function::Subtract:  return b.make<arith::SubFOp>(x, y);
  default:                  return b.transcendental(function, operands);
    // clang-format on
  }
}

/// Division by zero gives all ones and leaves the dividend. The least integer
/// divided by -1 is itself.
Value divide(LaneBuilder &b, bool quotient, DType dtype, Value x, Value y) {
  auto is = [&](Value v, int64_t number) {
    return b.make<arith::CmpIOp>(CmpIPredicate::eq, v,
                                 b.integerLike(v, number));
  };
  Value byZero = is(y, 0);
  Value traps = byZero;
  if (isSigned(dtype)) {
    int64_t least = llvm::minIntN(static_cast<int64_t>(8 * sizeOf(dtype)));
    traps = b.make<arith::OrIOp>(
        traps, b.make<arith::AndIOp>(is(x, least), is(y, -1)));
  }
  y = b.make<arith::SelectOp>(traps, b.integerLike(y, 1), y);
  if (quotient)
    return b.make<arith::SelectOp>(byZero, b.integerLike(x, -1),
                                   isSigned(dtype)
                                       ? b.make<arith::DivSIOp>(x, y)
                                       : b.make<arith::DivUIOp>(x, y));
  return b.make<arith::SelectOp>(byZero, x,
                                 isSigned(dtype)
                                     ? b.make<arith::RemSIOp>(x, y)
                                     : b.make<arith::RemUIOp>(x, y));
}

Value shift(LaneBuilder &b, Function function, DType dtype, Value x, Value y) {
  Value most = b.integerLike(y, static_cast<int64_t>(8 * sizeOf(dtype)) - 1);
  if (function == Function::ShiftRightArithmetic)
    return b.make<arith::ShRSIOp>(x, b.make<arith::MinUIOp>(y, most));
  return b.make<arith::SelectOp>(
      b.make<arith::CmpIOp>(CmpIPredicate::ule, y, most),
      function == Function::ShiftLeft ? b.make<arith::ShLIOp>(x, y)
                                      : b.make<arith::ShRUIOp>(x, y),
      b.integerLike(x, 0));
}

Value onIntegers(LaneBuilder &b, Function function, DType dtype, Value x,
                 Value y) {
  auto negated = [&] { return b.make<arith::SubIOp>(b.integerLike(x, 0), x); };
  bool sign = isSigned(dtype);
  switch (function) {
    // clang-format off
  case Function::Abs:       return b.make<arith::MaxSIOp>(x, negated());
  case Function::Negate:    return negated();
  case Function::Not:       return b.make<arith::XOrIOp>(x, b.integerLike(x, -1));
  case Function::Add:       return b.make<arith::AddIOp>(x, y);
  case Function::And:       return b.make<arith::AndIOp>(x, y);
  case Function::Divide:    return divide(b, true, dtype, x, y);
  case Function::Maximum:   return sign ? b.make<arith::MaxSIOp>(x, y) : b.make<arith::MaxUIOp>(x, y);
  case Function::Minimum:   return sign ? b.make<arith::MinSIOp>(x, y) : b.make<arith::MinUIOp>(x, y);
  case Function::Multiply:  return b.make<arith::MulIOp>(x, y);
  case Function::Or:        return b.make<arith::OrIOp>(x, y);
  case Function::Remainder: return divide(b, false, dtype, x, y);
  case Function::Subtract:  return b.make<arith::SubIOp>(x, y);
  case Function::Xor:       return b.make<arith::XOrIOp>(x, y);
  default:                  return shift(b, function, dtype, x, y);
    // clang-format on
  }
}

Value roundTo(LaneBuilder &b, Value value, DType dtype) {
  return isHalf(dtype) ? b.fromMemory(b.toMemory(value, dtype), dtype) : value;
}

/// Truncates and saturates, and NaN becomes zero.
Value floatToInteger(LaneBuilder &b, Value x, DType to) {
  Type type = b.registerType(to, b.lanesOf(x));
  Value result = isSigned(to) ? b.make<arith::FPToSIOp>(type, x)
                              : b.make<arith::FPToUIOp>(type, x);
  int bits = static_cast<int>(8 * sizeOf(to)) - isSigned(to);
  auto most = static_cast<int64_t>(llvm::maxUIntN(bits));
  auto unless = [&](CmpFPredicate predicate, double bound, int64_t instead) {
    result = b.make<arith::SelectOp>(
        b.make<arith::CmpFOp>(predicate, x, b.floatLike(x, bound)),
        b.integerLike(result, instead), result);
  };
  unless(CmpFPredicate::OGE, std::ldexp(1.0, bits), most);
  unless(CmpFPredicate::OLE, isSigned(to) ? -std::ldexp(1.0, bits) : 0,
         isSigned(to) ? ~most : 0);
  unless(CmpFPredicate::UNO, 0, 0);
  return result;
}

} // namespace

Value LaneBuilder::convert(Value value, DType from, DType to) {
  Type type = registerType(to, lanesOf(value));
  if (to == DType::Bool)
    return compare(*this, hlo::Direction::NE, from, value,
                   isFloat(from) ? floatLike(value, 0) : integerLike(value, 0));
  if (isFloat(from) && !isFloat(to))
    return floatToInteger(*this, value, to);
  bool widens = from == DType::Bool || sizeOf(from) < sizeOf(to);
  if (!isFloat(from) && isFloat(to))
    value = isSigned(from) ? make<arith::SIToFPOp>(type, value)
                           : make<arith::UIToFPOp>(type, value);
  else if (type != value.getType() && isFloat(to))
    value = widens ? make<arith::ExtFOp>(type, value)
                   : make<arith::TruncFOp>(type, value);
  else if (type != value.getType() && !widens)
    value = make<arith::TruncIOp>(type, value);
  else if (type != value.getType())
    value = isSigned(from) ? make<arith::ExtSIOp>(type, value)
                           : make<arith::ExtUIOp>(type, value);
  return roundTo(*this, value, to);
}

Value LaneBuilder::apply(const KernelNode &node, DType dtype,
                         ArrayRef<Value> operands) {
  DType result = node.dtype;
  Function function = node.function;
  switch (function) {
  case Function::Convert:
    return convert(operands[0], dtype, result);
  case Function::Bitcast:
    return fromMemory(
        make<arith::BitcastOp>(memoryType(result, lanesOf(operands[0])),
                               toMemory(operands[0], dtype)),
        result);
  case Function::Compare:
    return compare(*this, node.direction, dtype, operands[0], operands[1]);
  case Function::Select:
    return make<arith::SelectOp>(operands[0], operands[1], operands[2]);
  default:
    return isFloat(dtype)
               ? roundTo(*this, onFloats(*this, function, operands), dtype)
               : onIntegers(*this, function, dtype, operands.front(),
                            operands.back());
  }
}

Value LaneBuilder::multiplyAdd(Value a, Value b, Value c) {
  if (isa<FloatType>(getElementTypeOrSelf(a)))
    return make<LLVM::FMulAddOp>(a, b, c);
  return make<arith::AddIOp>(make<arith::MulIOp>(a, b), c);
}

SmallVector<Value> LaneBuilder::combine(const Kernel &kernel,
                                        ArrayRef<Value> partials,
                                        ArrayRef<Value> terms) {
  using Kind = KernelNode::Kind;
  SmallVector<Value> values;
  for (const KernelNode &node : kernel.combiner) {
    if (node.kind == Kind::Constant)
      values.push_back(spread(fromBits(i64(node.number.sample()), node.dtype),
                              lanesOf(terms[0])));
    else if (node.kind == Kind::Apply)
      values.push_back(apply(node, kernel.combiner[node.operands.back()].dtype,
                             llvm::map_to_vector(node.operands, [&](NodeId id) {
                               return values[id];
                             })));
    else
      values.push_back(
          (node.kind == Kind::Term ? terms : partials)[node.number.sample()]);
  }
  return llvm::map_to_vector(kernel.stores, [&](const KernelStore &store) {
    return values[store.combined];
  });
}

} // namespace statelift::engine
