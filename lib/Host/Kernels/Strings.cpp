// Comparing, cutting and rewriting strings, one element at a time.

#include "Host/Kernels/Families.h"
#include "Host/Kernels/Strings/Common.h"
#include "Text/Utf8.h"

#include <re2/re2.h>

namespace statelift::host {
namespace {

/// Broadcasts the two inputs, and calls `use` with each element of the result
/// and its two strings.
template <typename Element, typename Use>
Data mapPairs(KernelCall &c, Use use) {
  std::optional<Shape> shape = broadcastShape(c[0].shape(), c[1].shape());
  require(shape.has_value(), "the shapes ", c[0].shape(), " and ", c[1].shape(),
          " do not broadcast");
  Tensor result(kDTypeOf<Element>, *shape);
  auto left = c.strings(0);
  auto right = c.strings(1);
  for (auto [element, a, b] :
       llvm::zip(result.as<Element>(), broadcastOffsets(c[0].shape(), *shape),
                 broadcastOffsets(c[1].shape(), *shape)))
    use(element, left[a], right[b]);
  return {result};
}

HostKernel comparison(Setup &s) {
  bool ifEqual = s.name() == "Equal";
  bool mustBroadcast = s.flag("incompatible_shape_error");
  return [=](KernelCall &c) -> Data {
    if (!mustBroadcast && !broadcastShape(c[0].shape(), c[1].shape()))
      return {integerTensor(DType::Bool, {}, {!ifEqual})};
    return mapPairs<bool>(c, [&](bool &result, StringRef a, StringRef b) {
      result = (a == b) == ifEqual;
    });
  };
}

Data concatenation(KernelCall &c) {
  return mapPairs<std::string>(
      c, [](std::string &result, StringRef a, StringRef b) {
        result.reserve(a.size() + b.size());
        result.append(a).append(b);
      });
}

Data strip(KernelCall &c) { return mapStrings(c, trimWhitespace); }

// Lengths and substrings do not validate UTF-8: they only look at which bytes
// start a character.

bool countsCharacters(Setup &s) {
  return s.choice("unit", {"BYTE", "UTF8_CHAR"}) == 1;
}

HostKernel length(Setup &s) {
  return [inCharacters = countsCharacters(s)](KernelCall &c) {
    return mapStrings(c, [&](StringRef string) -> int32_t {
      return inCharacters ? llvm::count_if(string, startsCharacter)
                          : std::ssize(string);
    });
  };
}

/// Returns `position` as an offset from the start of `size` units. A negative
/// position counts from the end.
int64_t startOf(int64_t position, int64_t size, StringRef string) {
  if (position < -size || position > size)
    fail("the position ", position, " is outside ", excerpt(string));
  return position < 0 ? position + size : position;
}

/// A negative length selects the rest of the string.
StringRef sliceBytes(StringRef string, int64_t position, int64_t length) {
  return string.substr(startOf(position, std::ssize(string), string), length);
}

StringRef dropCharacters(StringRef string, int64_t count) {
  size_t end = 0;
  while (count > 0 && ++end < string.size())
    count -= startsCharacter(string[end]);
  return string.substr(end);
}

/// A negative length selects nothing, and is an error if the position is
/// negative too.
StringRef sliceCharacters(StringRef string, int64_t position, int64_t length) {
  require(position >= 0 || length >= 0, "the position ", position,
          " and the length ", length, " cannot both be negative");
  // The first byte starts a character, whatever it is.
  int64_t size =
      !string.empty() + llvm::count_if(string.substr(1), startsCharacter);
  StringRef rest = dropCharacters(string, startOf(position, size, string));
  return rest.drop_back(dropCharacters(rest, length).size());
}

HostKernel substring(Setup &s) {
  auto slice = countsCharacters(s) ? sliceCharacters : sliceBytes;
  return [=](KernelCall &c) -> Data {
    std::optional<Shape> shape = broadcastShape(c[0].shape(), c[1].shape());
    require(shape && c[1].shape() == c[2].shape(), "positions of shape ",
            c[1].shape(), " and lengths of shape ", c[2].shape(),
            " do not fit strings of shape ", c[0].shape());
    auto strings = c.strings(0);
    Shape positions = c.integers(1);
    Shape lengths = c.integers(2);
    Tensor result(DType::String, *shape);
    for (auto [index, i, j] :
         llvm::enumerate(broadcastOffsets(c[0].shape(), *shape),
                         broadcastOffsets(c[1].shape(), *shape)))
      result.strings()[index] += slice(strings[i], positions[j], lengths[j]);
    return {result};
  };
}

using Regex = std::shared_ptr<const RE2>;

Regex compilePattern(StringRef source) {
  auto pattern = std::make_shared<RE2>(source.str(), RE2::Quiet);
  require(pattern->ok(), excerpt(source),
          " is not a regular expression in RE2's syntax: ", pattern->error());
  return pattern;
}

/// The static ops have the pattern as an attribute, and the others as an input.
Regex staticPattern(Setup &s) {
  return s.name().starts_with("Static")
             ? compilePattern(s.stringAttr("pattern"))
             : nullptr;
}

HostKernel fullMatch(Setup &s) {
  return [fixed = staticPattern(s)](KernelCall &c) {
    Regex pattern = fixed ? fixed : compilePattern(c.string(1));
    return mapStrings(c, [&](const std::string &string) {
      return RE2::FullMatch(string, *pattern);
    });
  };
}

HostKernel replace(Setup &s) {
  Regex fixed = staticPattern(s);
  std::string fixedRewrite(fixed ? s.stringAttr("rewrite") : "");
  bool everywhere = s.flag("replace_global");
  return [=](KernelCall &c) {
    Regex pattern = fixed ? fixed : compilePattern(c.string(1));
    const std::string &rewrite = fixed ? fixedRewrite : c.string(2);
    return mapStrings(c, [&](std::string string) {
      if (everywhere)
        RE2::GlobalReplace(&string, *pattern, rewrite);
      else
        RE2::Replace(&string, *pattern, rewrite);
      return string;
    });
  };
}

} // namespace

void addStringKernels(KernelTable &ops) {
  ops.add("Equal NotEqual", comparison);
  ops.addPlain("Add AddV2", concatenation);
  ops.addPlain("StringStrip", strip);
  ops.add("StringLength", length);
  ops.add("Substr", substring);
  ops.add("RegexFullMatch StaticRegexFullMatch", fullMatch);
  ops.add("RegexReplace StaticRegexReplace", replace);
  addCsvKernels(ops);
  addEncodingKernels(ops);
  addHashKernels(ops);
  addJoinKernels(ops);
  addNumberKernels(ops);
  addSplitKernels(ops);
  addUnicodeKernels(ops);
}

} // namespace statelift::host
