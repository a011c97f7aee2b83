// Tensors as nested lists, the way people type and read them.

#include "Base/Limits.h"
#include "Text/Llvm.h"
#include "statelift/TensorIO.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

namespace json = llvm::json;
using llvm::StringRef;

namespace statelift {
namespace {

/// Returns the start of `source` in quotes, for an error message.
std::string excerpt(StringRef source) {
  constexpr size_t kMaxShown = 40;
  return text("'", json::fixUTF8(source.take_front(kMaxShown)),
              source.size() > kMaxShown ? "...'" : "'");
}

std::optional<double> parseReal(StringRef word) {
  double real = 0;
  return !word.empty() && llvm::to_float(word, real) ? std::optional(real)
                                                     : std::nullopt;
}

/// Parses a complex number such as 2j or 1-2.5e+3j. The caller has removed the
/// j.
std::optional<Scalar> parseComplex(StringRef word) {
  if (std::optional<double> imaginary = parseReal(word))
    return std::complex<double>(0, *imaginary);
  size_t sign = word.find_last_of("+-");
  if (sign != StringRef::npos &&
      word.take_front(sign).ends_with_insensitive("e"))
    sign = word.take_front(sign).find_last_of("+-");
  std::optional<double> real = parseReal(word.take_front(sign));
  std::optional<double> imaginary = parseReal(word.substr(sign));
  if (!real || !imaginary)
    return std::nullopt;
  return std::complex<double>(*real, *imaginary);
}

/// Whole numbers are kept as integers, which a double might round.
std::optional<Scalar> parseNumber(StringRef word) {
  if (word.equals_insensitive("true") || word.equals_insensitive("false"))
    return int64_t{word.equals_insensitive("true")};
  if (word.consume_back("j"))
    return parseComplex(word);
  std::optional<double> real = parseReal(word);
  if (!real || (*real == 0 && std::signbit(*real)))
    return real;
  word.consume_front("+");
  if (int64_t whole = 0; !word.getAsInteger(10, whole))
    return whole;
  if (uint64_t large = 0; !word.getAsInteger(10, large))
    return large;
  if (*real == std::trunc(*real) && std::abs(*real) < 0x1p63)
    return static_cast<int64_t>(*real);
  // A number below the least int64 may have been rounded up to it, and must not
  // be accepted as that integer.
  if (*real == -0x1p63)
    return std::nextafter(*real, -HUGE_VAL);
  return real;
}

DType dtypeFor(llvm::ArrayRef<Scalar> numbers) {
  auto has = [&]<typename T>(T) {
    return llvm::any_of(numbers, [](const Scalar &number) {
      return std::holds_alternative<T>(number);
    });
  };
  if (has(std::complex<double>()))
    return DType::Complex128;
  if (has(double()))
    return DType::Float64;
  if (!has(uint64_t()))
    return DType::Int64;
  bool hasNegative = llvm::any_of(numbers, [](const Scalar &number) {
    const auto *whole = std::get_if<int64_t>(&number);
    return whole && *whole < 0;
  });
  return hasNegative ? DType::Float64 : DType::UInt64;
}

/// A recursive-descent parser. Each method consumes its part from the front of
/// the text. Those that return a Shape return the shape of that part.
class Parser {
public:
  explicit Parser(StringRef source) : rest(source.trim()) {}

  Tensor parse() {
    require(!rest.empty(),
            "it is empty; give a number or a list, such as 0.5 or [1, 2]");
    // Without brackets, only a comma makes a list.
    bool isList = rest.ends_with(",");
    Shape shape = items("", 0);
    if (shape.front() == 1 && !isList)
      shape.erase(shape.begin());
    if (!strings.empty()) {
      require(numbers.empty(), "it mixes numbers and strings");
      return Tensor(DType::String, shape, strings.data()).clone();
    }
    Tensor tensor(dtypeFor(numbers), shape);
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.set(i, numbers[i]);
    return tensor;
  }

private:
  /// Consumes items up to and including the bracket `close` or, if `close` is
  /// empty, up to the end of the text.
  Shape items(StringRef close, int depth) {
    require(depth <= kMaxRank, "its lists are nested too deeply");
    int64_t count = 0;
    int64_t commas = 0;
    Shape shape;
    for (; !consumeEnd(close); ++count) {
      // numpy separates items with spaces alone. A mix of spaces and commas is
      // ambiguous, so it is refused.
      require(commas == count || (commas == 0 && !close.empty()),
              "a comma is missing before ", excerpt(rest));
      Shape next = item(depth);
      require(count == 0 || next == shape, "its lists differ in length");
      shape = std::move(next);
      rest = rest.ltrim();
      if (rest.consume_front(","))
        require(commas++ == count,
                "it parts some items with commas and some with spaces; a "
                "fraction takes a point, as in 0.5");
    }
    shape.insert(shape.begin(), count);
    return shape;
  }

  bool consumeEnd(StringRef close) {
    rest = rest.ltrim();
    if (!rest.empty() && !StringRef("])").contains(rest.front()))
      return false;
    if (close.empty())
      require(rest.empty(), "an opening bracket is missing for ",
              excerpt(rest));
    require(rest.consume_front(close), "a closing '", close, "' is missing");
    return true;
  }

  Shape item(int depth) {
    if (rest.consume_front("["))
      return items("]", depth + 1);
    if (rest.consume_front("("))
      return items(")", depth + 1);
    if (rest.starts_with("\"") || rest.starts_with("'"))
      strings.push_back(string());
    else
      numbers.push_back(number());
    return {};
  }

  std::string string() {
    size_t end = 1;
    while (end < rest.size() && rest[end] != rest.front())
      end += rest[end] == '\\' ? 2 : 1;
    require(end < rest.size(), "the string ", excerpt(rest),
            " has no closing quote");
    StringRef quoted = rest.take_front(end + 1);
    rest = rest.drop_front(end + 1);
    if (!quoted.contains('\\'))
      return quoted.drop_front().drop_back().str();
    std::optional value = llvm::expectedToOptional(json::parse(quoted));
    std::optional<StringRef> unescaped =
        value ? value->getAsString() : std::nullopt;
    if (!unescaped)
      fail("the string ", excerpt(quoted),
           " has a backslash, so it needs JSON's double quotes and escapes");
    return unescaped->str();
  }

  Scalar number() {
    StringRef word = rest.take_until([](char c) {
      return llvm::isSpace(c) || StringRef(",[]()").contains(c);
    });
    require(!word.empty(), "a value is missing before ", excerpt(rest));
    std::optional<Scalar> number = parseNumber(word);
    if (!number)
      fail(excerpt(word), " is not a number; write one as in 0.5 or [1, 2], "
                          "and a string in quotes, as in [\"a\", \"b\"]");
    // A leading zero probably means that the user wrote 1,000 or 0,05 for one
    // number.
    require(word.size() < 2 || word[0] != '0' || !llvm::isDigit(word[1]),
            excerpt(word),
            " starts with a zero; a comma parts two numbers, so write 1000 or "
            "0.05");
    rest = rest.drop_front(word.size());
    return *number;
  }

  StringRef rest;
  std::vector<Scalar> numbers;
  std::vector<std::string> strings;
};

/// How many items are shown at each end of a list, if the tensor is too large
/// to show whole.
constexpr int64_t kEdgeItems = 3;
constexpr int64_t kMaxShownWhole = 64;
/// The length at which the text is cut off. Eliding the middles of lists does
/// not shorten a tensor that has many short dimensions.
constexpr uint64_t kMaxShownBytes = 1 << 14;

/// Control characters, and bytes that are not UTF-8, appear as \xHH.
void printQuoted(llvm::raw_ostream &os, StringRef string) {
  os << '"';
  while (!string.empty()) {
    size_t size =
        llvm::getUTF8SequenceSize(string.bytes_begin(), string.bytes_end());
    if (size > 1)
      os << string.take_front(size);
    else
      os.write_escaped(string.take_front(), /*UseHexEscapes=*/true);
    string = string.drop_front(std::max<size_t>(size, 1));
  }
  os << '"';
}

void print(llvm::raw_ostream &os, const Tensor &tensor, size_t dimension,
           int64_t index) {
  if (dimension == tensor.shape().size()) {
    if (tensor.dtype() == DType::String)
      printQuoted(os, tensor.strings()[index]);
    else
      os << toString(tensor.get(index), tensor.dtype());
    return;
  }
  int64_t size = tensor.shape()[dimension];
  bool elide = tensor.size() > kMaxShownWhole && size > 2 * kEdgeItems;
  os << '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0 && tensor.size() > kMaxShownWhole && os.tell() > kMaxShownBytes) {
      os << ", ...";
      break;
    }
    if (elide && i == kEdgeItems) {
      os << ", ...";
      i = size - kEdgeItems;
    }
    os << (i ? ", " : "");
    print(os, tensor, dimension + 1, index * size + i);
  }
  os << ']';
}

} // namespace

Tensor parseTensor(std::string_view source) { return Parser(source).parse(); }

std::string formatTensor(const Tensor &tensor) {
  if (tensor.size() == 0)
    return "[]";
  std::string result;
  llvm::raw_string_ostream os(result);
  print(os, tensor, 0, 0);
  return result;
}

} // namespace statelift
