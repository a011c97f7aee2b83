// Conversions between numbers and decimal text, independent of the process's
// locale.

#include "Base/ElementTypes.h"
#include "Base/FloatMode.h"
#include "Host/Kernels/Strings/Common.h"

#include <charconv>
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

/// Returns whether all of `digits` is a number that fits `value`.
bool readPlainly(StringRef digits, auto &value) {
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  return error == std::errc() && end == digits.end();
}

template <typename Real>
bool readFloat(StringRef digits, Real &value) {
  if (readPlainly(digits, value))
    return true;
  // The slower C library also takes a plus sign, hexadecimal digits, and
  // numbers out of range. TensorFlow keeps denormal numbers when it parses,
  // though its arithmetic flushes them.
  PlainLocale plain;
  ScopedFloatMode mode(FloatMode::standard());
  std::string terminated = digits.str();
  char *end = nullptr;
  if constexpr (std::is_same_v<Real, float>)
    value = std::strtof(terminated.c_str(), &end);
  else
    value = std::strtod(terminated.c_str(), &end);
  return !digits.empty() && end == terminated.c_str() + terminated.size();
}

bool readHalf(StringRef digits, Tensor &into, int64_t index) {
  ScopedFloatMode mode(FloatMode::standard());
  double value = 0;
  bool isNumber = readFloat(digits, value);
  into.set(index, value);
  return isNumber;
}

bool readNumber(StringRef digits, Tensor &into, int64_t index) {
  if (isHalf(into.dtype()))
    return readHalf(digits, into, index);
  if (into.dtype() == DType::Bool || into.dtype() == DType::String)
    return false;
  return withCppType(into.dtype(), [&]<typename T>(T) {
    T &value = reinterpret_cast<T *>(into.data())[index];
    if constexpr (std::is_floating_point_v<T>) {
      return readFloat(digits, value);
    } else if constexpr (std::is_integral_v<T>) {
      if (!digits.starts_with("+-"))
        digits.consume_front("+");
      return readPlainly(digits, value);
    } else {
      return false;
    }
  });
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

  /// `style` is what `to_chars` takes to write as `conversion` does.
  template <typename T>
  std::string print(StringRef conversion, T number, auto... style) const {
    // `to_chars` is several times as fast as `printf`, but takes no flags.
    bool fillsZeros = flag == "0" && std::isfinite(number);
    if (flag.empty() || fillsZeros) {
      std::array<char, 64> digits;
      auto [end, error] =
          std::to_chars(digits.begin(), digits.end(), number, style...);
      if (error == std::errc()) {
        std::string result(digits.begin(), end);
        if (int64_t missing = width - std::ssize(result);
            fillsZeros && missing > 0)
          result.insert(result.starts_with('-'), missing, '0');
        return pad(std::move(result));
      }
    }
    std::string format = text("%", flag, "*.*", conversion);
    std::string result;
    auto write = [&] {
      return std::snprintf(result.data(), result.size() + 1, format.c_str(),
                           static_cast<int>(width), static_cast<int>(precision),
                           number);
    };
    result.resize(result.capacity());
    int64_t room = std::ssize(result);
    result.resize(write());
    if (std::ssize(result) > room)
      write();
    return result;
  }

  std::string format(int64_t number) const { return print("jd", number); }
  std::string format(uint64_t number) const { return print("ju", number); }
  std::string format(double number) const {
    constexpr int kDefaultPrecision = 6;
    return print({&notation, 1}, number,
                 notation == 'e'   ? std::chars_format::scientific
                 : notation == 'g' ? std::chars_format::general
                                   : std::chars_format::fixed,
                 precision < 0 ? kDefaultPrecision
                               : static_cast<int>(precision));
  }
  std::string format(std::complex<double> number) const {
    return text("(", format(number.real()), ",", format(number.imag()), ")");
  }

  std::string flag;
  int64_t width, precision;
  char notation;
};

} // namespace

void parseNumber(StringRef string, Tensor &into, int64_t index) {
  if (!readNumber(trimWhitespace(string), into, index))
    fail(excerpt(string), " is not a number that ", into.dtype(), " can hold");
}

void addNumberKernels(KernelTable &ops) {
  ops.add("StringToNumber", toNumber);
  ops.add("AsString", [](Setup &s) { return Formatter(s); });
}

} // namespace statelift::host
