// Elements in registers: one, or a vector of them. A bool is an i1, and a
// 16-bit float is a float32 that has been rounded to it.
#pragma once

#include "Engine/Plan/Kernel.h"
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

  /// Like `make`, but folds the op to a constant or an operand where it can.
  template <typename Op, typename... Arguments>
  Value fold(Arguments &&...arguments) {
    return OpBuilder::createOrFold<Op>(getLoc(),
                                       std::forward<Arguments>(arguments)...);
  }

  // Lanes.cpp.

  static int64_t lanesOf(Value value);
  Type withLanes(Type element, int64_t lanes);
  Type registerType(DType dtype, int64_t lanes = 1);
  Type memoryType(DType dtype, int64_t lanes = 1);

  Value i64(int64_t value);
  /// The value of an integer, if it is a constant.
  static std::optional<int64_t> known(Value integer);
  /// `start + count * step`, on int64 scalars.
  Value stepped(Value start, Value count, Value step);
  /// A constant of the type of `model`.
  Value integerLike(Value model, int64_t value);
  Value floatLike(Value model, double value);
  /// Reinterprets the low bits of an int64 as an element of `dtype`.
  Value fromBits(Value bits, DType dtype);

  /// Broadcasts a scalar to `lanes` lanes. A vector of that size is returned as
  /// it is.
  Value spread(Value value, int64_t lanes);
  Value lane(Value vector, int64_t index);
  Value fromLanes(ArrayRef<Value> scalars);
  /// The lanes at `indices` of `a` followed by `b`.
  Value shuffle(Value a, Value b, ArrayRef<int32_t> indices);
  /// Transposes a square whose side is a power of two.
  void transpose(MutableArrayRef<Value> rows);

  Type pointerType() { return getType<LLVM::LLVMPointerType>(); }
  /// Loads an item of an array that does not change while the routine runs.
  Value entryOf(Value array, size_t index, Type type);
  Value advance(Value pointer, DType dtype, Value elements);
  /// `stride` is in elements, from lane to lane.
  Value load(Value pointer, DType dtype, int64_t lanes = 1, Value stride = {});
  /// Loads the elements at `offsets` from `pointer`.
  Value gather(Value pointer, DType dtype, Value offsets);
  void store(Value value, Value pointer, DType dtype, Value stride = {});
  /// Returns a mask of the first `count` lanes, which is positive.
  Value firstLanes(Value count, int64_t lanes);
  /// These touch only the adjacent elements that `mask` selects. The others
  /// load as zeros.
  Value loadMasked(Value pointer, DType dtype, Value mask);
  void storeMasked(Value value, Value pointer, DType dtype, Value mask);
  Value fromMemory(Value stored, DType dtype);
  Value toMemory(Value value, DType dtype);

  /// Calls a function of the C library, and returns its result.
  Value call(StringRef name, Type result, ValueRange arguments);
  /// Returns from the function.
  void finish(int32_t result);

  // Elementwise.cpp. All operands have the same number of lanes.

  /// `dtype` is that of the last operand.
  Value apply(const KernelNode &node, DType dtype, ArrayRef<Value> operands);
  Value convert(Value value, DType from, DType to);
  Value multiplyAdd(Value a, Value b, Value c);
  /// Applies the kernel's combiner, and returns the next value of each store.
  SmallVector<Value> combine(const Kernel &kernel, ArrayRef<Value> partials,
                             ArrayRef<Value> terms);

  // Transcendentals.cpp.

  Value transcendental(hlo::Function function, ArrayRef<Value> operands);

  ModuleOp module;
};

} // namespace statelift::engine
