// numpy's .npy format, which .npy files and the members of .npz archives share.
#pragma once

#include "statelift/Tensor.h"

#include <functional>

namespace statelift::npy {

/// A sequential reader of the bytes of one .npy file.
class Input {
public:
  /// `read` fills the whole of its span with the next bytes, or throws.
  Input(uint64_t size, std::function<void(std::span<std::byte>)> read)
      : left(size), read(std::move(read)) {}

  uint64_t bytesLeft() const { return left; }
  /// Reads the next tensor. It checks that the input is long enough before it
  /// allocates.
  Tensor take(DType dtype, const Shape &shape);
  std::string take(size_t size);

private:
  uint64_t left;
  std::function<void(std::span<std::byte>)> read;
};

struct Header {
  DType dtype;
  Shape shape;
  /// The size of one element in bytes. Strings are padded with NULs to this
  /// size.
  size_t width;
  /// Whether strings are code points, and not bytes.
  bool isUnicode;
  bool isBigEndian;
  bool isColumnMajor;
};

Header readHeader(Input &input);
Tensor readElements(Input &input, const Header &header);

/// A .npy file is `header` and then the bytes of `elements`.
struct Encoded {
  std::string header;
  Tensor elements;
};

/// The result shares the tensor's elements unless they need converting.
Encoded encode(const Tensor &tensor);

} // namespace statelift::npy
