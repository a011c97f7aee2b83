// Conversions between numbers and decimal text, independent of the process's
// locale.

#include "Base/FloatMode.h"
#include "Host/Kernels/Strings/Common.h"

#include <clocale>
#include <cstdio>

namespace statelift::host {
namespace {

/// While it lives, the C library's decimal point is a dot on this thread.
class PlainLocale {
public:
  PlainLocale() {
    static const auto plain = newlocale(LC_ALL_MASK, "C", nullptr);
    previous = uselocale(plain);
  }
  ~PlainLocale() { uselocale(previous); }
  PlainLocale(const PlainLocale &) = delete;
  PlainLocale &operator=(const PlainLocale &) = delete;

private:
  locale_t previous;
};

std::optional<Scalar> readFloat(const std::string &digits, DType dtype) {
  PlainLocale plain;
  char *end = nullptr;
  double value = dtype == DType::Float32 ? std::strtof(digits.c_str(), &end)
                                         : std::strtod(digits.c_str(), &end);
  if (digits.empty() || end != digits.c_str() + digits.size())
    return std::nullopt;
  return value;
}

std::optional<Scalar> readInteger(StringRef digits, DType dtype) {
  bool isNegative = isSigned(dtype) && digits.consume_front("-");
  if (!isNegative)
    digits.consume_front("+");
  uint64_t limit = llvm::maxUIntN(8 * sizeOf(dtype) - isSigned(dtype));
  uint64_t magnitude = 0;
  if (digits.getAsInteger(10, magnitude) || magnitude > limit + isNegative)
    return std::nullopt;
  return isNegative ? -magnitude : magnitude;
}

HostKernel toNumber(Setup &s) {
  return [dtype = s.resultDType()](KernelCall &c) -> Data {
    Tensor result(dtype, c[0].shape());
    for (auto [index, string] : llvm::enumerate(c.strings(0)))
      parseNumber(string, result, index);
    return {result};
  };
}

/// AsString's attributes are the parts of a printf format.
class Formatter {
public:
  explicit Formatter(Setup &s)
      : flag(s.stringAttr("fill")),
        width(std::max<int64_t>(s.intAttr("width"), 0)),
        precision(std::max<int64_t>(s.intAttr("precision"), -1)) {
    s.choice("fill", {"", " ", "0", "+", "-", "#"});
    constexpr int64_t kMaxWidth = 1 << 16;
    require(width <= kMaxWidth && precision <= kMaxWidth,
            ErrorKind::Unsupported, "its width and precision must be at most ",
            kMaxWidth);
    bool scientific = s.flag("scientific");
    bool shortest = s.flag("shortest");
    require(!scientific || !shortest,
            "it cannot be both 'scientific' and 'shortest'");
    notation = scientific ? 'e' : shortest ? 'g' : 'f';
  }

  Data operator()(KernelCall &c) const {
    const Tensor &input = c[0];
    DType dtype = input.dtype();
    require(isFloat(partOf(dtype)) || (precision < 0 && notation == 'f'),
            "a precision or a notation does not apply to ", dtype);
    PlainLocale plain;
    Tensor result(DType::String, input.shape());
    auto formatAny = [&](auto number) { return format(number); };
    for (auto [i, string] : llvm::enumerate(result.strings())) {
      if (dtype == DType::String)
        string = pad(input.strings()[i]);
      else if (dtype == DType::Bool)
        string = toString(input.get(i), dtype);
      else
        string = std::visit(formatAny, input.get(i));
    }
    return {result};
  }

private:
  std::string pad(std::string string) const {
    if (int64_t missing = width - std::ssize(string); missing > 0)
      string.insert(flag == "-" ? string.size() : 0, missing, ' ');
    return string;
  }

  template <typename T>
  std::string print(const std::string &conversion, T number) const {
    std::string format = "%" + flag + "*.*" + conversion;
    auto into = [&](char *buffer, size_t size) {
      return std::snprintf(buffer, size, format.c_str(),
                           static_cast<int>(width), static_cast<int>(precision),
                           number);
    };
    std::string result(into(nullptr, 0), '\0');
    into(result.data(), result.size() + 1);
    return result;
  }

  std::string format(int64_t number) const { return print("jd", number); }
  std::string format(uint64_t number) const { return print("ju", number); }
  std::string format(double number) const { return print({notation}, number); }
  std::string format(std::complex<double> number) const {
    return text("(", format(number.real()), ",", format(number.imag()), ")");
  }

  std::string flag;
  int64_t width, precision;
  char notation;
};

} // namespace

void parseNumber(StringRef string, Tensor &into, int64_t index) {
  // TensorFlow keeps denormal numbers when it parses, though its arithmetic
  // flushes them.
  ScopedFloatMode mode(FloatMode::standard());
  DType dtype = into.dtype();
  StringRef digits = string.trim(kWhitespace);
  std::optional<Scalar> number;
  if (isFloat(dtype))
    number = readFloat(digits.str(), dtype);
  else if (isInteger(dtype))
    number = readInteger(digits, dtype);
  if (!number)
    fail(excerpt(string), " is not a number that ", dtype, " can hold");
  into.set(index, *number);
}

void addNumberKernels(KernelTable &ops) {
  ops.add("StringToNumber", toNumber);
  ops.add("AsString", [](Setup &s) { return Formatter(s); });
}

} // namespace statelift::host
