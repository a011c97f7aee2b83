#pragma once

#include "statelift/DType.h"

#include <complex>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace statelift {

using Shape = std::vector<int64_t>;

/// Throws if a size is negative, or the shape is beyond our limits.
STATELIFT_API int64_t numElements(std::span<const int64_t> shape);

/// How many elements apart the neighbours along each dimension lie.
STATELIFT_API Shape rowMajorStrides(std::span<const int64_t> shape);

/// One number, in the widest type of its kind. A bool is unsigned.
using Scalar = std::variant<int64_t, uint64_t, double, std::complex<double>>;

/// The number as people write it.
STATELIFT_API std::string toString(Scalar value, DType dtype);

/// A dense row-major array. Copies share their elements, as pointers do.
class STATELIFT_API Tensor {
public:
  Tensor() = default;
  /// Allocates elements, and leaves numbers uninitialized.
  Tensor(DType dtype, Shape shape);
  /// Refers to elements that `owner`, or else the caller, keeps alive.
  Tensor(DType dtype, Shape shape, const void *data,
         std::shared_ptr<const void> owner = nullptr);
  /// Refers to numbers that the caller keeps alive, and that fill the shape.
  template <typename T>
  static Tensor view(std::span<const T> numbers, Shape shape) {
    Tensor tensor(kDTypeOf<T>, std::move(shape), numbers.data());
    tensor.requireSize(numbers.size());
    return tensor;
  }
  /// Comes to refer to elements that the caller keeps alive. Unlike making a
  /// new tensor, this seldom allocates.
  void referTo(DType dtype, std::span<const int64_t> shape, const void *data);

  explicit operator bool() const { return elements != nullptr; }
  DType dtype() const { return type; }
  const Shape &shape() const { return sizes; }
  int64_t size() const { return count; }
  size_t byteSize() const { return count * sizeOf(type); }
  std::byte *data() const { return elements; }
  std::string_view bytes() const {
    return {reinterpret_cast<const char *>(elements), byteSize()};
  }
  std::span<std::string> strings() const {
    return {reinterpret_cast<std::string *>(elements),
            static_cast<size_t>(count)};
  }
  /// The elements. Throws unless T is their type.
  template <typename T>
  std::span<T> as() const {
    requireDType(kDTypeOf<std::remove_const_t<T>>);
    return {reinterpret_cast<T *>(elements), static_cast<size_t>(count)};
  }

  Scalar get(int64_t index) const;
  /// Converts as a cast does: integers wrap, and floats are rounded, or
  /// truncated and saturated.
  void set(int64_t index, Scalar value);

  /// A copy with elements of its own.
  Tensor clone() const;

private:
  void requireDType(DType wanted) const;
  void requireSize(size_t given) const;

  DType type = DType::Float32;
  Shape sizes;
  int64_t count = 0;
  std::byte *elements = nullptr;
  std::shared_ptr<const void> owner;
};

/// The tensor in another dtype. Throws if that would drop a fraction or an
/// imaginary part, or overflow an integer.
STATELIFT_API Tensor convertFaithfully(const Tensor &tensor, DType dtype);

} // namespace statelift
