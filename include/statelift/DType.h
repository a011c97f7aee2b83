#pragma once

#include "statelift/Visibility.h"

#include <bit>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace statelift {

enum class DType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
  String,
};
inline constexpr int kNumDTypes = static_cast<int>(DType::String) + 1;

/// The dtype whose elements are of type T. The 16-bit floats have no such type.
template <typename T>
inline constexpr DType kDTypeOf = [] {
  if constexpr (std::is_same_v<T, bool>)
    return DType::Bool;
  else if constexpr (std::is_integral_v<T>)
    return static_cast<DType>(
        static_cast<int>(std::is_signed_v<T> ? DType::Int8 : DType::UInt8) +
        std::countr_zero(sizeof(T)));
  else if constexpr (std::is_same_v<T, float>)
    return DType::Float32;
  else if constexpr (std::is_same_v<T, double>)
    return DType::Float64;
  else if constexpr (std::is_same_v<T, std::complex<float>>)
    return DType::Complex64;
  else if constexpr (std::is_same_v<T, std::complex<double>>)
    return DType::Complex128;
  else if constexpr (std::is_same_v<T, std::string>)
    return DType::String;
}();

/// The families of dtypes, by numpy's letters for them.
enum class Kind : char {
  Bool = 'b',
  Signed = 'i',
  Unsigned = 'u',
  Float = 'f',
  Complex = 'c',
  String = 'S',
};

/// numpy's name for the dtype, such as "float32".
STATELIFT_API std::string_view nameOf(DType dtype);
STATELIFT_API Kind kindOf(DType dtype);
/// The bytes that one element takes in a Tensor.
STATELIFT_API size_t sizeOf(DType dtype);
/// The numeric dtype of a kind and size. Two bytes of float are float16.
STATELIFT_API std::optional<DType> findDType(Kind kind, size_t size);

inline bool isFloat(DType dtype) { return kindOf(dtype) == Kind::Float; }
inline bool isSigned(DType dtype) { return kindOf(dtype) == Kind::Signed; }
inline bool isInteger(DType dtype) {
  return isSigned(dtype) || kindOf(dtype) == Kind::Unsigned;
}
inline bool isComplex(DType dtype) { return kindOf(dtype) == Kind::Complex; }
/// The dtype of each part of a complex number, or a real dtype itself.
inline DType partOf(DType dtype) {
  return !isComplex(dtype)           ? dtype
         : dtype == DType::Complex64 ? DType::Float32
                                     : DType::Float64;
}
inline DType complexOf(DType part) {
  return part == DType::Float64 ? DType::Complex128 : DType::Complex64;
}
inline bool isHalf(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16;
}

} // namespace statelift
