// Strings that carry binary data: as base64, or as the bytes of numbers.

#include "Host/Kernels/Strings/Common.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"

#include <cstring>

namespace statelift::host {
namespace {

// TensorFlow's base64 is the web-safe kind: it has '-' for '+' and '_' for '/'.

HostKernel encodeBase64(Setup &s) {
  return [padded = s.flag("pad")](KernelCall &c) {
    return mapStrings(c, DType::String, [&](StringRef bytes) {
      std::string digits = llvm::encodeBase64(bytes);
      std::ranges::replace(digits, '+', '-');
      std::ranges::replace(digits, '/', '_');
      if (!padded)
        std::erase(digits, '=');
      return digits;
    });
  };
}

std::string fromBase64(StringRef string) {
  StringRef bare = string;
  if (string.size() % 4 == 0 && !bare.consume_back("=="))
    bare.consume_back("=");
  auto isDigit = [](char c) {
    return llvm::isAlnum(c) || c == '-' || c == '_';
  };
  if (bare.size() % 4 == 1 || !llvm::all_of(bare, isDigit))
    fail(excerpt(string), " is not web-safe base64, which has '-' and '_' ",
         "in place of '+' and '/'");
  std::string digits = bare.str();
  std::ranges::replace(digits, '-', '+');
  std::ranges::replace(digits, '_', '/');
  // Padding with zero digits keeps LLVM from trimming the result.
  digits.resize(llvm::alignTo(digits.size(), 4), 'A');
  std::vector<char> bytes;
  llvm::cantFail(llvm::decodeBase64(digits, bytes));
  return {bytes.data(), bare.size() * 3 / 4};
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
    Tensor result = zeros(dtype, shape);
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
  ops.addPlain("DecodeBase64", [](KernelCall &c) {
    return mapStrings(c, DType::String, fromBase64);
  });
  ops.add("DecodeRaw DecodePaddedRaw", decodeRaw);
}

} // namespace statelift::host
