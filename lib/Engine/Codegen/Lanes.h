// Elements in registers: one, or a vector of them. A bool is an i1, and a
// 16-bit float is a float32 that has been rounded to it.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "Support/DType.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace statelift::engine {

class LaneBuilder : public ImplicitLocOpBuilder {
public:
  explicit LaneBuilder(ModuleOp module)
      : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
        module(module) {}

  template <typename Op, typename... Arguments>
  Value make(Arguments &&...arguments) {
    return Op::create(*this, getLoc(), std::forward<Arguments>(arguments)...)
        ->getResult(0);
  }

  // Lanes.cpp.

  static int64_t lanesOf(Value value);
  Type withLanes(Type element, int64_t lanes);
  Type registerType(DType dtype, int64_t lanes = 1);
  Type memoryType(DType dtype, int64_t lanes = 1);

  Value i64(int64_t value);
  /// A constant of the type of `model`.
  Value integerLike(Value model, int64_t value);
  Value floatLike(Value model, double value);
  Value constant(Attribute value, DType dtype);

  /// `value` in `lanes` lanes, if it has only one.
  Value spread(Value value, int64_t lanes);
  Value lane(Value vector, int64_t index);
  Value fromLanes(ArrayRef<Value> scalars);
  /// The lanes at `indices` of `a` followed by `b`.
  Value shuffle(Value a, Value b, ArrayRef<int32_t> indices);

  Value advance(Value pointer, DType dtype, Value elements);
  /// `stride` is in elements, from lane to lane.
  Value load(Value pointer, DType dtype, int64_t lanes = 1, int64_t stride = 1);
  void store(Value value, Value pointer, DType dtype, int64_t stride = 1);
  Value fromMemory(Value stored, DType dtype);
  Value toMemory(Value value, DType dtype);

  /// Calls a function of the process, and gives its result if it has one.
  Value call(StringRef name, Type result, ValueRange arguments);

  // Elementwise.cpp. Operands have as many lanes as each other.

  Value apply(hlo::ElementwiseOp op, ArrayRef<Value> operands);
  Value convert(Value value, DType from, DType to);
  Value multiplyAdd(Value a, Value b, Value c);
  /// What a combiner returns for `arguments`.
  SmallVector<Value> applyRegion(Region &combiner, ArrayRef<Value> arguments);

  // Transcendentals.cpp.

  Value transcendental(hlo::Function function, ArrayRef<Value> operands);

  ModuleOp module;
};

} // namespace statelift::engine
