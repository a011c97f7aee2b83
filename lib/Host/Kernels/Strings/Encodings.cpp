// Strings that carry binary data: as base64, or as the bytes of numbers.

#include "Host/Kernels/Strings/Common.h"

#include <cstring>

namespace statelift::host {
namespace {

/// TensorFlow's base64 is the web-safe kind, which LLVM's is not.
constexpr StringLiteral kDigits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr uint8_t kNoDigit = 64;
constexpr auto kDigitValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kNoDigit);
  for (uint8_t value = 0; value < kNoDigit; ++value)
    values[kDigits.data()[value]] = value;
  return values;
}();

// Three bytes make a group of 24 bits, which is four digits. The last group is
// filled up with zeros, and its result is then cut short.

std::string toBase64(StringRef bytes, bool padded) {
  std::string digits(llvm::divideCeil(bytes.size(), 3) * 4, '\0');
  char *next = digits.data();
  for (size_t start = 0; start < bytes.size(); start += 3) {
    uint32_t group = 0;
    for (size_t i : {start, start + 1, start + 2})
      group = group << 8 | (i < bytes.size() ? bytes.bytes_begin()[i] : 0);
    for (int shift : {18, 12, 6, 0})
      *next++ = kDigits[group >> shift & 63];
  }
  size_t whole = digits.size();
  digits.resize(llvm::divideCeil(bytes.size() * 4, 3));
  if (padded)
    digits.resize(whole, '=');
  return digits;
}

HostKernel encodeBase64(Setup &s) {
  return [padded = s.flag("pad")](KernelCall &c) {
    return mapStrings(c,
                      [&](StringRef bytes) { return toBase64(bytes, padded); });
  };
}

std::string fromBase64(StringRef string) {
  StringRef digits = string;
  if (string.size() % 4 == 0 && !digits.consume_back("=="))
    digits.consume_back("=");
  std::string bytes(llvm::divideCeil(digits.size(), 4) * 3, '\0');
  char *next = bytes.data();
  uint8_t allValues = 0;
  for (size_t start = 0; start < digits.size(); start += 4) {
    uint32_t group = 0;
    for (size_t i : {start, start + 1, start + 2, start + 3}) {
      uint8_t value =
          i < digits.size() ? kDigitValues[digits.bytes_begin()[i]] : 0;
      allValues |= value;
      group = group << 6 | value;
    }
    for (int shift : {16, 8, 0})
      *next++ = static_cast<char>(group >> shift);
  }
  if (digits.size() % 4 == 1 || allValues >= kNoDigit)
    fail(excerpt(string), " is not web-safe base64, which has '-' and '_' ",
         "in place of '+' and '/'");
  bytes.resize(digits.size() * 3 / 4);
  return bytes;
}

HostKernel decodeRaw(Setup &s) {
  DType dtype = s.resultDType();
  require(dtype != DType::String, "its result must be numbers");
  bool isPadded = s.name() == "DecodePaddedRaw";
  bool isBigEndian = !s.flag("little_endian");
  return [=](KernelCall &c) -> Data {
    if (isPadded)
      c.requireRanks({0}, 1);
    auto strings = c.strings(0);
    int64_t length = isPadded          ? c.integer(1)
                     : strings.empty() ? 0
                                       : std::ssize(strings.front());
    auto size = static_cast<int64_t>(sizeOf(dtype));
    require(length > 0 || !isPadded, "its fixed length must be positive");
    require(length % size == 0, length, " bytes are no whole number of ", dtype,
            " values");
    Shape shape = c[0].shape();
    shape.push_back(length / size);
    Tensor result = isPadded ? zeros(dtype, shape) : Tensor(dtype, shape);
    for (auto [row, string] : llvm::enumerate(strings)) {
      require(isPadded || std::ssize(string) == length, "string ", row, " has ",
              string.size(), " bytes, but the first has ", length);
      std::memcpy(result.data() + row * length, string.data(),
                  std::min(std::ssize(string), length));
    }
    size_t word = sizeOf(partOf(dtype));
    for (size_t at = 0; isBigEndian && at < result.byteSize(); at += word)
      std::reverse(result.data() + at, result.data() + at + word);
    // Compiled code takes a bool to be 0 or 1.
    for (int64_t i = 0; dtype == DType::Bool && i < result.size(); ++i)
      result.set(i, result.get(i));
    return {result};
  };
}

} // namespace

void addEncodingKernels(KernelTable &ops) {
  ops.add("EncodeBase64", encodeBase64);
  ops.addPlain("DecodeBase64",
               [](KernelCall &c) { return mapStrings(c, fromBase64); });
  ops.add("DecodeRaw DecodePaddedRaw", decodeRaw);
}

} // namespace statelift::host
