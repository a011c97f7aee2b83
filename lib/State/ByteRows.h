#pragma once

#include "Base/ElementTypes.h"
#include "Text/Llvm.h"
#include "statelift/Tensor.h"

namespace statelift {

/// An array of rows of bytes, which grows to fit the rows that are set. Rows of
/// numbers all have one size, and lie side by side.
class ByteRows {
public:
  /// Each row stands for `width` elements of `dtype`, as `TensorRows` has them.
  ByteRows(DType dtype, int64_t width)
      : areStrings(dtype == DType::String), rowBytes(width * sizeOf(dtype)) {}

  StringRef operator[](int64_t row) const {
    return areStrings ? StringRef(strings[row])
                      : StringRef(numbers.data() + row * rowBytes, rowBytes);
  }
  void prefetch(int64_t row) const {
    if (areStrings)
      __builtin_prefetch(strings.data() + row);
    else
      __builtin_prefetch(numbers.data() + row * rowBytes);
  }
  /// The first byte, if the rows are of numbers.
  const char *data() const { return numbers.data(); }

  /// Makes room for the first `count` rows.
  void reserve(int64_t count) {
    if (count > room)
      grow(count);
  }
  /// If this throws, the rows are as they were.
  void set(int64_t row, StringRef bytes) {
    reserve(row + 1);
    if (areStrings)
      strings[row] = bytes;
    else
      copyBytes(numbers.data() + row * rowBytes, bytes.data(), rowBytes);
  }
  /// Takes over another row of the same type, for which there must be room.
  /// This needs no memory.
  void take(int64_t row, ByteRows &from, int64_t fromRow) {
    if (areStrings)
      strings[row] = std::exchange(from.strings[fromRow], {});
    else if (&from != this || row != fromRow)
      copyBytes(numbers.data() + row * rowBytes, from[fromRow].data(),
                rowBytes);
  }

private:
  void grow(int64_t count);

  bool areStrings;
  size_t rowBytes;
  int64_t room = 0;
  std::vector<char> numbers;
  std::vector<std::string> strings;
};

/// Views a tensor as rows of `width` elements, each of which is read and
/// written as bytes.
class TensorRows {
public:
  TensorRows(const Tensor &tensor, int64_t width)
      : tensor(tensor), width(width), rowBytes(width * sizeOf(tensor.dtype())) {
  }

  /// This divides by the width, so it is not for rows that are empty.
  int64_t count() const { return tensor.size() / width; }

  /// Calls `use` with a function that does what `get` does, and that is quicker
  /// in a long loop.
  void withGetter(auto use) {
    if (tensor.dtype() == DType::String)
      return use([&](int64_t row) { return get(row); });
    withCommonSize(rowBytes, [&](auto size) {
      use([size, first = tensor.bytes().data()](int64_t row) {
        return StringRef(first + row * size, size);
      });
    });
  }

  /// The result is valid until the next `get`.
  StringRef get(int64_t row) {
    if (tensor.dtype() != DType::String)
      return {reinterpret_cast<char *>(tensor.data()) + row * rowBytes,
              rowBytes};
    return width == 1 ? tensor.strings()[row] : joinStrings(row);
  }

  void set(int64_t row, StringRef bytes) const {
    if (tensor.dtype() != DType::String)
      copyBytes(tensor.data() + row * rowBytes, bytes.data(), rowBytes);
    else
      splitStrings(row, bytes);
  }

private:
  const std::string &joinStrings(int64_t row);
  void splitStrings(int64_t row, StringRef bytes) const;

  const Tensor &tensor;
  int64_t width;
  size_t rowBytes;
  std::string joined;
};

} // namespace statelift
