#include "statelift/Tensor.h"

#include "Base/ElementTypes.h"
#include "Base/Limits.h"
#include "Base/Memory.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

namespace statelift {
namespace {

/// A cache line, which is also the widest vector.
constexpr size_t kAlignment = 64;

using Complex = std::complex<double>;

template <typename To, typename From>
To castNumber(From value) {
  if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return To(value);
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (kIsComplex<From>) {
    return castNumber<To>(value.real());
  } else if constexpr (std::is_integral_v<To> &&
                       std::is_floating_point_v<From>) {
    using Range = std::numeric_limits<To>;
    if (value <= static_cast<From>(Range::min()))
      return Range::min();
    if (value >= static_cast<From>(Range::max()))
      return Range::max();
    return std::isnan(value) ? 0 : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename To>
To castScalar(Scalar value) {
  return std::visit([](auto from) { return castNumber<To>(from); }, value);
}

/// A bfloat16 is the upper half of a float32.
constexpr int kBFloat16Shift = 16;

/// Goes by the exponent and the significand, and not through a float32, so that
/// a denormal bfloat16 survives any floating-point mode.
double bfloat16ToDouble(uint16_t bits) {
  constexpr uint16_t kSign = 0x8000, kExponent = 0x7f80;
  constexpr double kLeastDenormal = 0x1p-133;
  if ((bits & kExponent) != 0)
    return std::bit_cast<float>(uint32_t{bits} << kBFloat16Shift);
  double magnitude = (bits & ~kSign) * kLeastDenormal;
  return (bits & kSign) != 0 ? -magnitude : magnitude;
}

double halfToDouble(uint16_t bits, DType dtype) {
  return dtype == DType::BFloat16 ? bfloat16ToDouble(bits)
                                  : std::bit_cast<_Float16>(bits);
}

/// Rounds to the nearest, and ties to even. A NaN becomes a quiet one.
uint16_t floatToHalf(float value, DType dtype) {
  if (dtype == DType::Float16)
    return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  constexpr uint32_t kQuiet = 1 << 22, kBelowHalf = 0x7fff;
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t rounded = std::isnan(value)
                         ? bits | kQuiet
                         : bits + kBelowHalf + (bits >> kBFloat16Shift & 1);
  return rounded >> kBFloat16Shift;
}

/// Whether `value` is a whole number that an integer or bool `dtype` can hold.
bool fitsInteger(Scalar value, DType dtype) {
  int bits = dtype == DType::Bool ? 1 : static_cast<int>(8 * sizeOf(dtype));
  int magnitudeBits = bits - isSigned(dtype);
  uint64_t max = UINT64_MAX >> (64 - magnitudeBits);
  if (auto *number = std::get_if<uint64_t>(&value))
    return *number <= max;
  if (auto *number = std::get_if<int64_t>(&value))
    return *number >= 0 ? std::cmp_less_equal(*number, max)
                        : isSigned(dtype) && std::cmp_less_equal(~*number, max);
  auto real = castScalar<double>(value);
  double end = std::ldexp(1.0, magnitudeBits);
  return real == std::trunc(real) && real < end &&
         real >= (isSigned(dtype) ? -end : 0);
}

/// Converts in one typed loop, if the dtypes are common ones. Returns whether
/// it did, and every value came through.
bool convertQuickly(const Tensor &from, const Tensor &to) {
  if (isHalf(from.dtype()) || isHalf(to.dtype()) || to.dtype() == DType::Bool ||
      from.dtype() == DType::Bool)
    return false;
  return withCppType(to.dtype(), [&]<typename To>(To) {
    return withCppType(from.dtype(), [&]<typename From>(From) {
      if constexpr (sizeof(To) < 4 || std::is_same_v<From, int8_t> ||
                    kIsComplex<To> || kIsComplex<From> ||
                    (std::is_integral_v<To> && !std::is_integral_v<From>)) {
        return false;
      } else {
        bool fits = true;
        To *next = to.as<To>().data();
        for (From value : from.as<From>()) {
          if constexpr (std::is_integral_v<To>)
            fits &= std::in_range<To>(value);
          *next++ = static_cast<To>(value);
        }
        return fits;
      }
    });
  });
}

} // namespace

int64_t numElements(std::span<const int64_t> shape) {
  require(std::ssize(shape) <= kMaxRank, ErrorKind::Unsupported,
          "a tensor has ", shape.size(), " dimensions, and the limit is ",
          kMaxRank);
  // Zeros count as ones, so that the strides of an empty tensor fit too.
  int64_t product = 1;
  bool empty = false;
  for (int64_t size : shape) {
    require(size >= 0, "the shape ", shape, " has a negative size");
    require(size <= kMaxElements / product, ErrorKind::Unsupported,
            "the shape ", shape, " is beyond the limit of ", kMaxElements,
            " elements");
    product *= std::max<int64_t>(size, 1);
    empty |= size == 0;
  }
  return empty ? 0 : product;
}

Shape rowMajorStrides(std::span<const int64_t> shape) {
  Shape strides(shape.size(), 1);
  for (size_t d = shape.size(); d > 1; --d)
    strides[d - 2] = strides[d - 1] * shape[d - 1];
  return strides;
}

std::string toString(Scalar value, DType dtype) {
  auto shortest = [&](double real) {
    std::array<char, 32> digits;
    bool wide = dtype == DType::Float64 || dtype == DType::Complex128;
    auto end = wide ? std::to_chars(digits.begin(), digits.end(), real)
                    : std::to_chars(digits.begin(), digits.end(),
                                    static_cast<float>(real));
    return std::string(digits.begin(), end.ptr);
  };
  if (dtype == DType::Bool)
    return castScalar<uint64_t>(value) ? "true" : "false";
  if (auto *number = std::get_if<Complex>(&value))
    return text(shortest(number->real()),
                std::signbit(number->imag()) ? "" : "+",
                shortest(number->imag()), "j");
  if (auto *number = std::get_if<double>(&value))
    return shortest(*number);
  if (auto *number = std::get_if<int64_t>(&value))
    return text(*number);
  return text(std::get<uint64_t>(value));
}

Tensor::Tensor(DType dtype, Shape shape)
    : type(dtype), sizes(std::move(shape)), count(numElements(sizes)) {
  if (dtype == DType::String) {
    requireMemory(count, sizeof(std::string), "strings of shape ", sizes);
    auto strings = std::make_shared<std::string[]>(count + 1);
    elements = reinterpret_cast<std::byte *>(strings.get());
    owner = std::move(strings);
    return;
  }
  size_t space = byteSize() + kAlignment;
  void *memory =
      hasMemoryFor(byteSize()) ? operator new(space, std::nothrow) : nullptr;
  require(memory, ErrorKind::OutOfMemory, "there is no memory for a ", dtype,
          " tensor of shape ", sizes);
  owner = std::shared_ptr<void>(memory,
                                [](void *block) { operator delete(block); });
  elements = static_cast<std::byte *>(
      std::align(kAlignment, byteSize(), memory, space));
}

Tensor::Tensor(DType dtype, Shape shape, const void *data,
               std::shared_ptr<const void> owner)
    : type(dtype), sizes(std::move(shape)), count(numElements(sizes)),
      elements(static_cast<std::byte *>(const_cast<void *>(data))),
      owner(std::move(owner)) {}

void Tensor::referTo(DType dtype, std::span<const int64_t> shape,
                     const void *data) {
  count = numElements(shape);
  type = dtype;
  sizes.assign(shape.begin(), shape.end());
  elements = static_cast<std::byte *>(const_cast<void *>(data));
  owner.reset();
}

void Tensor::requireDType(DType wanted) const {
  require(type == wanted, "the tensor holds ", type, ", not ", wanted);
}

void Tensor::requireSize(size_t given) const {
  require(std::cmp_equal(count, given), "the shape ", sizes, " takes ", count,
          " elements, not ", given);
}

Scalar Tensor::get(int64_t index) const {
  return withCppType(type, [&]<typename T>(T value) -> Scalar {
    std::memcpy(&value, elements + index * sizeof(T), sizeof(T));
    if constexpr (kIsComplex<T>)
      return Complex(value);
    else if constexpr (std::is_floating_point_v<T>)
      return double{value};
    else if constexpr (std::is_signed_v<T>)
      return int64_t{value};
    else if (isHalf(type))
      return halfToDouble(value, type);
    else
      return type == DType::Bool ? uint64_t{value != 0} : uint64_t{value};
  });
}

void Tensor::set(int64_t index, Scalar value) {
  if (type == DType::Bool) {
    value = uint64_t{castScalar<Complex>(value) != 0.0};
  } else if (isHalf(type)) {
    value = uint64_t{floatToHalf(castScalar<float>(value), type)};
  }
  withCppType(type, [&]<typename T>(T) {
    T element = castScalar<T>(value);
    std::memcpy(elements + index * sizeof(T), &element, sizeof(T));
  });
}

Tensor Tensor::clone() const {
  Tensor copy(type, sizes);
  if (type == DType::String)
    std::ranges::copy(strings(), copy.strings().begin());
  else
    std::copy_n(elements, byteSize(), copy.elements);
  return copy;
}

Tensor convertFaithfully(const Tensor &tensor, DType dtype) {
  if (tensor.dtype() == dtype)
    return tensor;
  // An empty list has no dtype of its own.
  if (tensor.size() == 0)
    return {dtype, tensor.shape()};
  require(tensor.dtype() != DType::String && dtype != DType::String, "it is ",
          tensor.dtype(), ", which does not convert to ", dtype);
  bool toComplex = isComplex(dtype);
  bool toWhole = !toComplex && !isFloat(dtype);
  Tensor result(dtype, tensor.shape());
  if (convertQuickly(tensor, result))
    return result;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    Scalar value = tensor.get(i);
    if ((!toComplex && castScalar<Complex>(value).imag() != 0) ||
        (toWhole && !fitsInteger(value, dtype)))
      fail("it holds ", toString(value, tensor.dtype()), ", which ", dtype,
           " cannot represent");
    result.set(i, value);
  }
  return result;
}

} // namespace statelift
