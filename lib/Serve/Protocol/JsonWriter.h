// Writes JSON as TensorFlow Serving does, with NaN, Infinity and {"b64": ...}.
#pragma once

#include "statelift/Tensor.h"
#include "llvm/Support/JSON.h"

namespace statelift::serve {

/// Adds the values that LLVM's writer lacks.
class JsonWriter : public llvm::json::OStream {
public:
  using OStream::OStream;

  /// Writes a string in base64 if it is binary, or is not Unicode.
  void writeBytes(std::string_view bytes, bool isBinary);
  /// Writes the fewest digits that give the same number of a real dtype.
  void writeNumber(Scalar number, DType dtype);
  /// Any byte of the name that is not Unicode is spelled out.
  void writeMember(std::string_view name, Block writeValue);
};

/// Returns an object that has one member.
std::string jsonObject(std::string_view name,
                       llvm::function_ref<void(JsonWriter &)> writeValue);
std::string jsonPair(std::string_view name, std::string_view value);

} // namespace statelift::serve
