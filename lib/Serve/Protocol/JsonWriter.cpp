#include "Serve/Protocol/JsonWriter.h"

#include "Text/Utf8.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/JSON.h"

#include <cmath>

namespace statelift::serve {

void JsonWriter::write(std::string_view text) {
  if (!llvm::json::isUTF8(text))
    return write(escapeNonUtf8(text));
  writer.String(text.empty() ? "" : text.data(), text.size());
}

void JsonWriter::writeBytes(std::string_view bytes, bool isBinary) {
  if (!isBinary && llvm::json::isUTF8(bytes))
    return write(bytes);
  startObject();
  write("b64");
  write(llvm::encodeBase64(bytes));
  endObject();
}

void JsonWriter::writeNumber(Scalar number, DType dtype) {
  if (dtype == DType::Bool) {
    writer.Bool(std::get<uint64_t>(number) != 0);
  } else if (const auto *whole = std::get_if<int64_t>(&number)) {
    writer.Int64(*whole);
  } else if (const auto *whole = std::get_if<uint64_t>(&number)) {
    writer.Uint64(*whole);
  } else if (double real = std::get<double>(number); !std::isfinite(real)) {
    writeRaw(std::isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
  } else {
    std::string digits = toString(number, dtype);
    // Clients choose between an integer and a float by the spelling.
    if (real == std::trunc(real) && digits.find('e') == std::string::npos)
      digits += ".0";
    writeRaw(digits);
  }
}

void JsonWriter::writeRaw(std::string_view json) {
  // The writer adds the comma, and would copy the text a byte at a time.
  writer.RawValue("", 0, rapidjson::kNumberType);
  output.text += json;
}

std::string jsonPair(std::string_view key, std::string_view value) {
  JsonWriter json;
  json.startObject();
  json.write(key);
  json.write(value);
  json.endObject();
  return json.finish();
}

} // namespace statelift::serve
