#include "Engine/Codegen/Lanes.h"

#include "IR/Attributes.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift::engine {
namespace {

/// A caller's array, or a slice of a buffer, may have any alignment.
constexpr unsigned kAnyAlignment = 1;

Value splat(LaneBuilder &b, Type type, TypedAttr element) {
  if (auto vector = dyn_cast<VectorType>(type))
    element = DenseElementsAttr::get(vector, element);
  return b.make<arith::ConstantOp>(element);
}

Value reversed(LaneBuilder &b, Value vector) {
  auto indices = llvm::seq(static_cast<int32_t>(b.lanesOf(vector)));
  return b.shuffle(vector, vector, llvm::to_vector(llvm::reverse(indices)));
}

} // namespace

int64_t LaneBuilder::lanesOf(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Type LaneBuilder::withLanes(Type element, int64_t lanes) {
  return lanes == 1 ? element : VectorType::get(lanes, element);
}

Type LaneBuilder::registerType(DType dtype, int64_t lanes) {
  if (dtype == DType::Bool)
    return withLanes(getI1Type(), lanes);
  return memoryType(isHalf(dtype) ? DType::Float32 : dtype, lanes);
}

Type LaneBuilder::memoryType(DType dtype, int64_t lanes) {
  bool isBits = !isFloat(dtype) || dtype == DType::BFloat16;
  return withLanes(isBits ? getIntegerType(8 * sizeOf(dtype))
                          : toType(getContext(), dtype),
                   lanes);
}

Value LaneBuilder::i64(int64_t value) {
  return make<arith::ConstantOp>(getI64IntegerAttr(value));
}

std::optional<int64_t> LaneBuilder::known(Value integer) {
  auto constant = integer.getDefiningOp<arith::ConstantIntOp>();
  return constant ? std::optional(constant.value()) : std::nullopt;
}

Value LaneBuilder::stepped(Value start, Value count, Value step) {
  if (known(count) == 0 || known(step) == 0)
    return start;
  Value distance = fold<arith::MulIOp>(count, step);
  return known(start) == 0 ? distance : fold<arith::AddIOp>(start, distance);
}

Value LaneBuilder::integerLike(Value model, int64_t value) {
  Type element = getElementTypeOrSelf(model);
  APInt bits = APInt(64, value).trunc(element.getIntOrFloatBitWidth());
  return splat(*this, model.getType(), getIntegerAttr(element, bits));
}

Value LaneBuilder::floatLike(Value model, double value) {
  return splat(*this, model.getType(),
               getFloatAttr(getElementTypeOrSelf(model), value));
}

Value LaneBuilder::fromBits(Value bits, DType dtype) {
  if (sizeOf(dtype) < sizeof(int64_t))
    bits = fold<arith::TruncIOp>(getIntegerType(8 * sizeOf(dtype)), bits);
  if (bits.getType() != memoryType(dtype))
    bits = fold<arith::BitcastOp>(memoryType(dtype), bits);
  // MLIR would fold arithmetic on a constant and keep a denormal result. LLVM
  // sees through this, and flushes as it folds.
  if (isFloat(dtype))
    bits = make<LLVM::FreezeOp>(bits);
  return fromMemory(bits, dtype);
}

Value LaneBuilder::spread(Value value, int64_t lanes) {
  if (lanesOf(value) == lanes)
    return value;
  Type type = withLanes(value.getType(), lanes);
  if (auto known = value.getDefiningOp<arith::ConstantOp>())
    return splat(*this, type, known.getValue());
  Value first =
      make<LLVM::InsertElementOp>(make<LLVM::PoisonOp>(type), value, i64(0));
  return shuffle(first, first, SmallVector<int32_t>(lanes));
}

Value LaneBuilder::lane(Value vector, int64_t index) {
  return lanesOf(vector) == 1
             ? vector
             : make<LLVM::ExtractElementOp>(vector, i64(index));
}

Value LaneBuilder::fromLanes(ArrayRef<Value> scalars) {
  if (scalars.size() == 1)
    return scalars[0];
  Value vector = make<LLVM::PoisonOp>(
      withLanes(scalars[0].getType(), std::ssize(scalars)));
  for (int64_t i = 0; i < std::ssize(scalars); ++i)
    vector = make<LLVM::InsertElementOp>(vector, scalars[i], i64(i));
  return vector;
}

Value LaneBuilder::shuffle(Value a, Value b, ArrayRef<int32_t> indices) {
  Value picked = make<LLVM::ShuffleVectorOp>(a, b, indices);
  return indices.size() == 1 ? make<LLVM::ExtractElementOp>(picked, i64(0))
                             : picked;
}

void LaneBuilder::transpose(MutableArrayRef<Value> rows) {
  // Swaps the corners of ever smaller blocks.
  auto side = static_cast<int32_t>(rows.size());
  for (int32_t half = side / 2; half > 0; half /= 2) {
    SmallVector<int32_t> upper;
    SmallVector<int32_t> lower;
    for (int32_t i = 0; i < side; ++i) {
      upper.push_back((i & half) == 0 ? i : side + i - half);
      lower.push_back(upper.back() + half);
    }
    for (int32_t i = 0; i < side; ++i) {
      if ((i & half) == 0) {
        Value first = rows[i];
        rows[i] = shuffle(first, rows[i + half], upper);
        rows[i + half] = shuffle(first, rows[i + half], lower);
      }
    }
  }
}

Value LaneBuilder::entryOf(Value array, size_t index, Type type) {
  Value address =
      make<LLVM::GEPOp>(pointerType(), type, array,
                        ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(index)});
  auto load = LLVM::LoadOp::create(*this, getLoc(), type, address);
  load.setInvariant(true);
  return load;
}

Value LaneBuilder::advance(Value pointer, DType dtype, Value elements) {
  return make<LLVM::GEPOp>(pointer.getType(), memoryType(dtype), pointer,
                           ValueRange{elements},
                           LLVM::GEPNoWrapFlags::inbounds);
}

Value LaneBuilder::load(Value pointer, DType dtype, int64_t lanes,
                        Value stride) {
  if (lanes > 1 && known(stride) == -1)
    return reversed(*this, load(advance(pointer, dtype, i64(1 - lanes)), dtype,
                                lanes, i64(1)));
  if (lanes == 1 || known(stride) == 1)
    return fromMemory(
        make<LLVM::LoadOp>(memoryType(dtype, lanes), pointer, kAnyAlignment),
        dtype);
  SmallVector<Value> scalars;
  for (int64_t i = 0; i < lanes; ++i)
    scalars.push_back(make<LLVM::LoadOp>(
        memoryType(dtype),
        advance(pointer, dtype, fold<arith::MulIOp>(stride, i64(i))),
        kAnyAlignment));
  return fromMemory(fromLanes(scalars), dtype);
}

Value LaneBuilder::gather(Value pointer, DType dtype, Value offsets) {
  SmallVector<Value> scalars;
  for (int64_t i = 0; i < lanesOf(offsets); ++i)
    scalars.push_back(make<LLVM::LoadOp>(
        memoryType(dtype), advance(pointer, dtype, lane(offsets, i)),
        kAnyAlignment));
  return fromMemory(fromLanes(scalars), dtype);
}

void LaneBuilder::store(Value value, Value pointer, DType dtype, Value stride) {
  Value stored = toMemory(value, dtype);
  if (lanesOf(value) == 1 || known(stride) == 1) {
    LLVM::StoreOp::create(*this, getLoc(), stored, pointer, kAnyAlignment);
    return;
  }
  for (int64_t i = 0; i < lanesOf(value); ++i)
    LLVM::StoreOp::create(
        *this, getLoc(), lane(stored, i),
        advance(pointer, dtype, fold<arith::MulIOp>(stride, i64(i))),
        kAnyAlignment);
}

Value LaneBuilder::firstLanes(Value count, int64_t lanes) {
  Value limit = fold<arith::TruncIOp>(getI32Type(),
                                      fold<arith::MinSIOp>(count, i64(lanes)));
  Value lane = make<arith::ConstantOp>(
      getI32VectorAttr(llvm::to_vector_of<int32_t>(llvm::seq(lanes))));
  return make<arith::CmpIOp>(arith::CmpIPredicate::slt, lane,
                             spread(limit, lanes));
}

Value LaneBuilder::loadMasked(Value pointer, DType dtype, Value mask) {
  Type type = memoryType(dtype, lanesOf(mask));
  return fromMemory(make<LLVM::MaskedLoadOp>(type, pointer, mask,
                                             make<LLVM::ZeroOp>(type),
                                             kAnyAlignment),
                    dtype);
}

void LaneBuilder::storeMasked(Value value, Value pointer, DType dtype,
                              Value mask) {
  LLVM::MaskedStoreOp::create(*this, getLoc(), toMemory(value, dtype), pointer,
                              mask, kAnyAlignment);
}

Value LaneBuilder::fromMemory(Value stored, DType dtype) {
  int64_t lanes = lanesOf(stored);
  if (dtype == DType::Bool)
    return make<arith::CmpIOp>(arith::CmpIPredicate::ne, stored,
                               integerLike(stored, 0));
  if (dtype == DType::Float16)
    return make<arith::ExtFOp>(registerType(dtype, lanes), stored);
  if (dtype != DType::BFloat16)
    return stored;
  Value bits = make<arith::ExtUIOp>(memoryType(DType::Int32, lanes), stored);
  return make<arith::BitcastOp>(
      registerType(dtype, lanes),
      make<arith::ShLIOp>(bits, integerLike(bits, 16)));
}

Value LaneBuilder::toMemory(Value value, DType dtype) {
  Type type = memoryType(dtype, lanesOf(value));
  if (dtype == DType::Bool)
    return make<arith::ExtUIOp>(type, value);
  if (dtype == DType::Float16)
    return make<arith::TruncFOp>(type, value);
  if (dtype != DType::BFloat16)
    return value;
  // Rounds the upper half to even. A NaN could round to infinity, so it is
  // made quiet instead.
  Value bits =
      make<arith::BitcastOp>(memoryType(DType::Int32, lanesOf(value)), value);
  auto upper = [&](Value x) {
    return make<arith::ShRUIOp>(x, integerLike(x, 16));
  };
  Value half = make<arith::AddIOp>(
      make<arith::AndIOp>(upper(bits), integerLike(bits, 1)),
      integerLike(bits, 0x7fff));
  Value rounded = make<arith::SelectOp>(
      make<arith::CmpFOp>(arith::CmpFPredicate::UNO, value, value),
      make<arith::OrIOp>(bits, integerLike(bits, 1 << 22)),
      make<arith::AddIOp>(bits, half));
  return make<arith::TruncIOp>(type, upper(rounded));
}

Value LaneBuilder::call(StringRef name, Type result, ValueRange arguments) {
  // Declarations go first in the module, where the search soon finds them.
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(module.getBody());
    function = LLVM::LLVMFuncOp::create(
        *this, getLoc(), name,
        LLVM::LLVMFunctionType::get(result,
                                    llvm::to_vector(arguments.getTypes())));
    // LLVM would rewrite calls with constant arguments, and round otherwise.
    function.setPassthroughAttr(getStrArrayAttr({"nobuiltin"}));
  }
  return make<LLVM::CallOp>(function, arguments);
}

void LaneBuilder::finish(int32_t result) {
  LLVM::ReturnOp::create(*this, getLoc(),
                         make<arith::ConstantOp>(getI32IntegerAttr(result)));
}

} // namespace statelift::engine
