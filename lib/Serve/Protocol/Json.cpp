#include "Serve/Protocol/Json.h"

#include "Base/Memory.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Base64.h"

#include <charconv>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

namespace statelift::serve {
namespace {

/// This leaves room for a tensor of the highest rank, and bounds the parser's
/// recursion.
constexpr size_t kMaxDepth = 64;

template <typename Number>
bool readAll(llvm::StringRef digits, Number &number) {
  auto [stop, error] = std::from_chars(digits.begin(), digits.end(), number);
  return stop == digits.end() && error == std::errc();
}

} // namespace

/// Collects the events of RapidJSON's parser. Its own document does not check
/// its allocations or its depth, and its quick conversion of floats is inexact.
class JsonBuilder : public rapidjson::BaseReaderHandler<> {
public:
  using Size = rapidjson::SizeType;
  using Type = Json::Type;

  // NOLINTBEGIN(readability-identifier-naming)
  bool Null() { return addWhole(Type::Null, 0); }
  bool Bool(bool value) { return addWhole(Type::Bool, value); }
  bool String(const char *text, Size size, bool) {
    Json &string = add(Type::String);
    string.characters = text;
    string.count = size;
    return true;
  }
  bool Key(const char *text, Size size, bool copy) {
    return String(text, size, copy);
  }
  bool StartObject() { return enter(Type::Object); }
  bool StartArray() { return enter(Type::List); }
  bool EndObject(Size size) { return leave(size); }
  bool EndArray(Size size) { return leave(size); }

  bool RawNumber(const char *text, Size size, bool) {
    std::string_view digits(text, size);
    if (digits.find('.') == std::string_view::npos) {
      if (int64_t whole = 0; readAll(digits, whole) && digits != "-0")
        return addWhole(Type::Signed, whole);
      if (uint64_t whole = 0; readAll(digits, whole))
        return addWhole(Type::Unsigned, static_cast<int64_t>(whole));
    }
    double real = 0;
    if (!readAll(digits, real))
      fail("the body has '", digits,
           "', which is no number that a float64 holds");
    add(Type::Real).real = real;
    return true;
  }
  // NOLINTEND(readability-identifier-naming)

  std::vector<Json> values;

private:
  Json &add(Type type) {
    if (values.size() == values.capacity()) {
      constexpr size_t kLeastRoom = 32;
      size_t room = std::max(2 * values.size(), kLeastRoom);
      requireMemory(room, sizeof(Json), "the request");
      values.reserve(room);
    }
    values.emplace_back().type = type;
    return values.back();
  }

  bool addWhole(Type type, int64_t whole) {
    add(type).whole = whole;
    return true;
  }

  bool enter(Type type) {
    require(open.size() < kMaxDepth, "the body is nested more than ", kMaxDepth,
            " deep");
    open.push_back(values.size());
    add(type);
    return true;
  }

  bool leave(Size size) {
    size_t start = open.pop_back_val();
    values[start].count = size;
    values[start].numNested = values.size() - start - 1;
    return true;
  }

  llvm::SmallVector<size_t, kMaxDepth> open;
};

std::vector<Json> parseObject(std::string &body) {
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag |
                              rapidjson::kParseNanAndInfFlag |
                              rapidjson::kParseNumbersAsStringsFlag;
  // Some editors start a file with this mark.
  if (constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
      body.starts_with(kByteOrderMark))
    std::fill_n(body.begin(), kByteOrderMark.size(), ' ');
  JsonBuilder builder;
  rapidjson::InsituStringStream stream(body.data());
  rapidjson::ParseResult result =
      rapidjson::Reader().Parse<kFlags>(stream, builder);
  require(!result.IsError(), "the body is not JSON, at byte ", result.Offset(),
          ": ", rapidjson::GetParseError_En(result.Code()));
  require(stream.Tell() == body.size(),
          "the body is not JSON, since it has a zero byte");
  require(builder.values.front().isObject(), "the body must be a JSON object");
  return std::move(builder.values);
}

const Json *Json::find(std::string_view name) const {
  for (const Json &member : *this)
    if (member.text() == name)
      return &member.value();
  return nullptr;
}

bool Json::isBytes() const {
  const Json *string = isObject() && size() == 1 ? find("b64") : this;
  return string && string->type == Type::String;
}

std::string Json::toBytes() const {
  if (type == Type::String)
    return std::string(text());
  // Encoders differ in their alphabet, their line breaks and their padding.
  std::string digits;
  for (char digit : find("b64")->text())
    if (digit != '\n' && digit != '\r')
      digits += digit == '-' ? '+' : digit == '_' ? '/' : digit;
  digits.append(-digits.size() % 4, '=');
  std::vector<char> bytes;
  require(!llvm::errorToBool(llvm::decodeBase64(digits, bytes)),
          "a \"b64\" value is not base64");
  return {bytes.begin(), bytes.end()};
}

} // namespace statelift::serve
