// Choosing code by a dtype or by a size, once for a whole tensor.
#pragma once

#include "Base/Fail.h"

#include <cstring>

namespace statelift {

template <typename T>
inline constexpr bool kIsComplex = requires(T value) { value.imag(); };

/// Calls `use` with a value of the C++ type of `dtype`: for the 16-bit floats,
/// the type of their bits.
template <typename Use>
auto withCppType(DType dtype, Use use) {
  switch (dtype) {
  case DType::Int8:
    return use(int8_t{});
  case DType::Int16:
    return use(int16_t{});
  case DType::Int32:
    return use(int32_t{});
  case DType::Int64:
    return use(int64_t{});
  case DType::Bool:
  case DType::UInt8:
    return use(uint8_t{});
  case DType::Float16:
  case DType::BFloat16:
  case DType::UInt16:
    return use(uint16_t{});
  case DType::UInt32:
    return use(uint32_t{});
  case DType::UInt64:
    return use(uint64_t{});
  case DType::Float32:
    return use(float{});
  case DType::Float64:
    return use(double{});
  case DType::Complex64:
    return use(std::complex<float>{});
  case DType::Complex128:
    return use(std::complex<double>{});
  case DType::String:
    break;
  }
  fail("a string is not a number");
}

/// Calls `use` with `size`, which is a constant if the common dtypes have it.
/// To copy or compare that many bytes then takes no call.
template <typename Use>
auto withCommonSize(size_t size, Use use) {
  if (size == 8)
    return use(std::integral_constant<size_t, 8>());
  if (size == 4)
    return use(std::integral_constant<size_t, 4>());
  return use(size);
}

inline void copyBytes(void *to, const void *from, size_t size) {
  withCommonSize(size, [&](auto known) {
    if (known != 0)
      std::memcpy(to, from, known);
  });
}

} // namespace statelift
