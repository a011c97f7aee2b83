// Writes JSON as TensorFlow Serving does, with NaN, Infinity and {"b64": ...}.
#pragma once

#include "statelift/Tensor.h"

#include <rapidjson/writer.h>

namespace statelift::serve {

class JsonWriter {
public:
  void startObject() { writer.StartObject(); }
  void endObject() { writer.EndObject(); }
  void startList() { writer.StartArray(); }
  void endList() { writer.EndArray(); }
  /// Writes a string or a key, with any byte that is not Unicode spelled out.
  void write(std::string_view text);
  /// Writes a string in base64 if it is binary, or is not Unicode.
  void writeBytes(std::string_view bytes, bool isBinary);
  /// Writes the fewest digits that give the same number of a real dtype.
  void writeNumber(Scalar number, DType dtype);
  void writeRaw(std::string_view json);

  std::string finish() { return std::move(output.text); }

private:
  struct Output {
    // NOLINTBEGIN(readability-identifier-naming)
    using Ch = char;
    void Put(char byte) { text += byte; }
    void Flush() {}
    // NOLINTEND(readability-identifier-naming)

    std::string text;
  };

  Output output;
  rapidjson::Writer<Output> writer{output};
};

/// Returns an object that has one string.
std::string jsonPair(std::string_view key, std::string_view value);

} // namespace statelift::serve
