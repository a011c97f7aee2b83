// Letter case, encodings and scripts, from ICU's tables as in TensorFlow.

#include "Base/Memory.h"
#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/Strings/Common.h"
#include "llvm/Support/Endian.h"

#include <unicode/locid.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/uscript.h>

namespace statelift::host {
namespace {

void check(UErrorCode status) {
  if (status == U_MEMORY_ALLOCATION_ERROR)
    failForMemory();
  require(U_SUCCESS(status), "ICU fails with ", u_errorName(status));
}

/// ICU counts in 32 bits, and a change of case or encoding can add length.
void requireShort(size_t size) {
  constexpr size_t kMaxSize = size_t{1} << 28;
  require(size <= kMaxSize, ErrorKind::Unsupported, "a string of length ", size,
          " is beyond the limit for Unicode, which is ", kMaxSize);
}

HostKernel changeCase(Setup &s) {
  bool toLower = s.name() == "StringLower";
  bool isAscii = s.choice("encoding", {"", "utf-8"}) == 0;
  return [=](KernelCall &c) {
    return mapStrings(c, [&](const std::string &string) {
      if (isAscii)
        return toLower ? StringRef(string).lower() : StringRef(string).upper();
      requireShort(string.size());
      // TensorFlow, too, stops at the first NUL.
      auto letters = icu::UnicodeString::fromUTF8(string.c_str());
      const icu::Locale &root = icu::Locale::getRoot();
      std::string result;
      (toLower ? letters.toLower(root) : letters.toUpper(root))
          .toUTF8String(result);
      return result;
    });
  };
}

/// A converter has state, so each run of a kernel opens its own.
icu::LocalUConverterPointer openConverter(const std::string &encoding) {
  UErrorCode status = U_ZERO_ERROR;
  // ICU would look for any other name in the file system.
  require(ucnv_countAliases(encoding.c_str(), &status) > 0,
          ErrorKind::Unsupported, "it names the unknown encoding ",
          excerpt(encoding));
  icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
  check(status);
  return converter;
}

/// How invalid characters are handled.
struct ErrorPolicy {
  enum class Mode { Strict, Replace, Ignore };

  explicit ErrorPolicy(Setup &s)
      : mode(static_cast<Mode>(
            s.choice("errors", {"strict", "replace", "ignore"}))),
        replacement(s.intAttr("replacement_char")),
        includesControls(s.flag("replace_control_characters")) {
    require(0 <= replacement && replacement <= UCHAR_MAX_VALUE,
            "its replacement character is not a code point");
  }

  Mode mode;
  int64_t replacement;
  bool includesControls;
};

/// Does what `decode` does, with no converter, if `string` is valid UTF-8.
/// Otherwise it appends nothing, and returns false.
bool decodeValidUtf8(StringRef string, Shape &points, Shape &starts) {
  size_t before = points.size();
  auto length = static_cast<int32_t>(string.size());
  for (int32_t next = 0; next < length;) {
    starts.push_back(next);
    UChar32 point = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions)
    U8_NEXT(string.bytes_begin(), next, length, point);
    points.push_back(point);
    if (point < 0) {
      points.resize(before);
      starts.resize(before);
      return false;
    }
  }
  return true;
}

/// Appends the code points of `string`, and the byte at which each starts.
void decode(UConverter *converter, const ErrorPolicy &policy, StringRef string,
            Shape &points, Shape &starts) {
  requireShort(string.size());
  if (!policy.includesControls && ucnv_getType(converter) == UCNV_UTF8 &&
      decodeValidUtf8(string, points, starts))
    return;
  bool isDamaged = false;
  auto noteDamage = [](const void *flag, UConverterToUnicodeArgs *arguments,
                       const char *bytes, int32_t length,
                       UConverterCallbackReason reason, UErrorCode *status) {
    if (reason > UCNV_IRREGULAR)
      return;
    *static_cast<bool *>(const_cast<void *>(flag)) = true;
    UCNV_TO_U_CALLBACK_SUBSTITUTE(nullptr, arguments, bytes, length, reason,
                                  status);
  };
  UErrorCode status = U_ZERO_ERROR;
  ucnv_setToUCallBack(converter, noteDamage, &isDamaged, nullptr, nullptr,
                      &status);
  ucnv_reset(converter);
  for (const char *next = string.begin(); next < string.end();) {
    int64_t start = next - string.begin();
    isDamaged = false;
    UChar32 point = ucnv_getNextUChar(converter, &next, string.end(), &status);
    // Only a byte order mark or an escape sequence was left.
    if (status == U_INDEX_OUTOFBOUNDS_ERROR)
      return;
    check(status);
    if (isDamaged && policy.mode == ErrorPolicy::Mode::Strict)
      fail(excerpt(string), " is not validly encoded, at byte ", start);
    bool isBad = isDamaged || (policy.includesControls && point < ' ');
    if (isBad && policy.mode == ErrorPolicy::Mode::Ignore)
      continue;
    points.push_back(isBad ? policy.replacement : point);
    starts.push_back(start);
  }
}

enum class Encoding : uint8_t { Utf8, Utf16, Utf32 };

/// Returns the bytes of `points`, which lie in `buffer`.
StringRef encode(Encoding encoding, const ErrorPolicy &policy,
                 ArrayRef<int64_t> points, std::string &buffer) {
  using namespace llvm::support::endian;
  constexpr size_t kMaxBytesPerPoint = 4;
  constexpr UChar32 kReplacementCharacter = 0xFFFD;
  requireShort(points.size());
  buffer.resize(std::max(buffer.size(), kMaxBytesPerPoint * points.size()));
  char *bytes = buffer.data();
  size_t size = 0;
  auto addUnit = [&](UChar unit) {
    write16be(bytes + std::exchange(size, size + 2), unit);
  };
  for (int64_t point : points) {
    if (point < 0 || point > UCHAR_MAX_VALUE || U_IS_SURROGATE(point)) {
      require(policy.mode != ErrorPolicy::Mode::Strict, point,
              " is not the code point of a character");
      if (policy.mode == ErrorPolicy::Mode::Ignore)
        continue;
      point = U_IS_SURROGATE(policy.replacement) ? kReplacementCharacter
                                                 : policy.replacement;
    }
    if (encoding == Encoding::Utf8) {
      U8_APPEND_UNSAFE(bytes, size, point);
    } else if (encoding == Encoding::Utf32) {
      write32be(bytes + std::exchange(size, size + 4), point);
    } else if (U_IS_BMP(point)) {
      addUnit(point);
    } else {
      addUnit(U16_LEAD(point));
      addUnit(U16_TRAIL(point));
    }
  }
  return {bytes, size};
}

std::string inputEncoding(Setup &s) {
  std::string encoding = s.stringAttr("input_encoding").str();
  openConverter(encoding);
  return encoding;
}

Encoding outputEncoding(Setup &s) {
  return static_cast<Encoding>(
      s.choice("output_encoding", {"UTF-8", "UTF-16-BE", "UTF-32-BE"}));
}

HostKernel decoding(Setup &s) {
  return [encoding = inputEncoding(s), policy = ErrorPolicy(s),
          splitType = s.resultDType(0),
          withOffsets = s.name().ends_with("WithOffsets")](KernelCall &c) {
    auto converter = openConverter(encoding);
    Shape splits = {0}, points, starts;
    for (StringRef string : c.strings(0)) {
      decode(converter.getAlias(), policy, string, points, starts);
      splits.push_back(std::ssize(points));
    }
    Data results = {integerVector(splits, splitType),
                    integerVector(points, DType::Int32)};
    if (withOffsets)
      results.push_back(integerVector(starts));
    return results;
  };
}

HostKernel encoding(Setup &s) {
  return [encoding = outputEncoding(s),
          policy = ErrorPolicy(s)](KernelCall &c) -> Data {
    c.requireRanks({1});
    Shape points = c.integers(0);
    Shape splits = readFullSplits(c, 1, std::ssize(points));
    Tensor result(DType::String, {std::ssize(splits) - 1});
    std::string buffer;
    for (auto [i, string] : llvm::enumerate(result.strings()))
      string += encode(
          encoding, policy,
          ArrayRef(points).slice(splits[i], splits[i + 1] - splits[i]), buffer);
    return {result};
  };
}

HostKernel transcoding(Setup &s) {
  return [from = inputEncoding(s), to = outputEncoding(s),
          policy = ErrorPolicy(s)](KernelCall &c) {
    auto decoder = openConverter(from);
    Shape points, starts;
    std::string buffer;
    return mapStrings(c, [&](StringRef string) {
      points.clear();
      starts.clear();
      decode(decoder.getAlias(), policy, string, points, starts);
      return encode(to, policy, points, buffer);
    });
  };
}

Data script(KernelCall &c) {
  Shape codes = c.integers(0);
  for (int64_t &code : codes) {
    UErrorCode status = U_ZERO_ERROR;
    code = uscript_getScript(code, &status);
  }
  return {integerTensor(DType::Int32, c[0].shape(), codes)};
}

} // namespace

void addUnicodeKernels(KernelTable &ops) {
  ops.add("StringLower StringUpper", changeCase);
  ops.add("UnicodeDecode UnicodeDecodeWithOffsets", decoding);
  ops.add("UnicodeEncode", encoding);
  ops.add("UnicodeTranscode", transcoding);
  ops.addPlain("UnicodeScript", script);
}

} // namespace statelift::host
