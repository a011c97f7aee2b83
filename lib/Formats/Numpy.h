// numpy's .npy format, as files and as the members of a .npz archive share it.
#pragma once

#include "statelift/Tensor.h"

#include <functional>

namespace statelift::npy {

/// The bytes of one .npy file, which are taken in order.
class Input {
public:
  /// `read` fills the whole of its span with the next bytes, or throws.
  Input(uint64_t size, std::function<void(std::span<std::byte>)> read)
      : left(size), read(std::move(read)) {}

  uint64_t bytesLeft() const { return left; }
  /// Allocates only once it is sure that the input is long enough.
  Tensor take(DType dtype, const Shape &shape);
  std::string take(size_t size);

private:
  uint64_t left;
  std::function<void(std::span<std::byte>)> read;
};

struct Header {
  DType dtype;
  Shape shape;
  /// The bytes of one element. Strings are padded with NULs to this.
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

/// Shares the tensor's elements where it can.
Encoded encode(const Tensor &tensor);

} // namespace statelift::npy
