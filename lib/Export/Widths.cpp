#include "Export/Widths.h"

#include "Lowering/Builder/Builder.h"

namespace statelift {
namespace {

using namespace lowering;

/// Whether `wide` holds every value of `narrow`.
bool contains(DType wide, DType narrow) {
  return wide == narrow || narrow == DType::Bool ||
         (sizeOf(wide) > sizeOf(narrow) &&
          (kindOf(wide) == kindOf(narrow) ||
           (isSigned(wide) && isInteger(narrow))));
}

/// Whether `x` is sure to fit, as the int64 result of an argmax is.
bool isSureToFit(const Expr &x, DType dtype) {
  auto widening = x.value().getDefiningOp<hlo::ConvertOp>();
  return contains(dtype, x.dtype()) ||
         (widening && contains(dtype, dtypeOf(widening.getOperand())));
}

} // namespace

Expr convertExactly(const Expr &x, DType dtype, StringRef message) {
  Expr converted = convert(x, dtype);
  if (!isSureToFit(x, dtype))
    x.emitter().check((convert(converted, x.dtype()) == x) &
                          ((converted < 0) == (x < 0)),
                      literalText(message));
  return converted;
}

void checkFits32Bits(const Expr &x, StringRef message) {
  if (sizeOf(partOf(x.dtype())) <= 4)
    return;
  if (isInteger(x.dtype())) {
    convertExactly(x, *findDType(kindOf(x.dtype()), 4), message);
    return;
  }
  for (Value value : x.parts())
    if (Expr part(x.emitter(), value); !isSureToFit(part, DType::Float32))
      x.emitter().check(isFinite(convert(part, DType::Float32)) ==
                            isFinite(part),
                        literalText(message));
}

} // namespace statelift
