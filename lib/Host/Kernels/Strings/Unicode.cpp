// Letter case, encodings and scripts, from ICU's tables as in TensorFlow.

#include "Base/Memory.h"
#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/Strings/Common.h"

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
    return mapStrings(c, DType::String, [&](const std::string &string) {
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

/// Appends the code points of `string`, and the byte at which each starts.
void decode(UConverter *converter, const ErrorPolicy &policy, StringRef string,
            Shape &points, Shape &starts) {
  requireShort(string.size());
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

std::string encode(UConverter *converter, const ErrorPolicy &policy,
                   ArrayRef<int64_t> points) {
  requireShort(points.size());
  std::vector<UChar32> valid;
  for (int64_t point : points) {
    bool isBad = point < 0 || point > UCHAR_MAX_VALUE || U_IS_SURROGATE(point);
    require(!isBad || policy.mode != ErrorPolicy::Mode::Strict, point,
            " is not the code point of a character");
    if (!isBad || policy.mode == ErrorPolicy::Mode::Replace)
      valid.push_back(isBad ? policy.replacement : point);
  }
  std::string bytes(4 * valid.size(), '\0');
  UErrorCode status = U_ZERO_ERROR;
  bytes.resize(icu::UnicodeString::fromUTF32(valid.data(), valid.size())
                   .extract(bytes.data(), bytes.size(), converter, status));
  check(status);
  return bytes;
}

std::string inputEncoding(Setup &s) {
  std::string encoding = s.stringAttr("input_encoding").str();
  openConverter(encoding);
  return encoding;
}

std::string outputEncoding(Setup &s) {
  s.choice("output_encoding", {"UTF-8", "UTF-16-BE", "UTF-32-BE"});
  return s.stringAttr("output_encoding").str();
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
    auto converter = openConverter(encoding);
    c.requireRanks({1});
    Shape points = c.integers(0);
    Shape splits = readFullSplits(c, 1, std::ssize(points));
    Tensor result(DType::String, {std::ssize(splits) - 1});
    for (auto [i, string] : llvm::enumerate(result.strings()))
      string =
          encode(converter.getAlias(), policy,
                 ArrayRef(points).slice(splits[i], splits[i + 1] - splits[i]));
    return {result};
  };
}

HostKernel transcoding(Setup &s) {
  return [from = inputEncoding(s), to = outputEncoding(s),
          policy = ErrorPolicy(s)](KernelCall &c) {
    auto decoder = openConverter(from);
    auto encoder = openConverter(to);
    return mapStrings(c, DType::String, [&](StringRef string) {
      Shape points, starts;
      decode(decoder.getAlias(), policy, string, points, starts);
      return encode(encoder.getAlias(), policy, points);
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
