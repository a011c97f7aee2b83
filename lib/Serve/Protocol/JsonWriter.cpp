#include "Serve/Protocol/JsonWriter.h"

#include "Text/Utf8.h"
#include "llvm/Support/Base64.h"

#include <cmath>

namespace statelift::serve {

void JsonWriter::writeBytes(std::string_view bytes, bool isBinary) {
  if (!isBinary && llvm::json::isUTF8(bytes))
    return value(llvm::StringRef(bytes));
  object([&] { attribute("b64", llvm::encodeBase64(bytes)); });
}

void JsonWriter::writeNumber(Scalar number, DType dtype) {
  if (dtype == DType::Bool) {
    value(std::get<uint64_t>(number) != 0);
  } else if (const auto *whole = std::get_if<int64_t>(&number)) {
    value(*whole);
  } else if (const auto *whole = std::get_if<uint64_t>(&number)) {
    value(*whole);
  } else if (double real = std::get<double>(number); !std::isfinite(real)) {
    rawValue(std::isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
  } else {
    std::string digits = toString(number, dtype);
    // Clients choose between an integer and a float by the spelling.
    if (real == std::trunc(real) && digits.find('e') == std::string::npos)
      digits += ".0";
    rawValue(digits);
  }
}

void JsonWriter::writeMember(std::string_view name, Block writeValue) {
  attributeBegin(escapeNonUtf8(name));
  writeValue();
  attributeEnd();
}

std::string jsonObject(std::string_view name,
                       llvm::function_ref<void(JsonWriter &)> writeValue) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  JsonWriter json(stream);
  json.object([&] { json.writeMember(name, [&] { writeValue(json); }); });
  return text;
}

std::string jsonPair(std::string_view name, std::string_view value) {
  return jsonObject(
      name, [&](JsonWriter &json) { json.value(escapeNonUtf8(value)); });
}

} // namespace statelift::serve
