// Splitting strings into tokens.

#include "Host/Kernels/Strings/Common.h"

namespace statelift::host {
namespace {

using Tokens = SmallVector<StringRef>;

/// A sparse matrix with a row of tokens for each string of the first input.
Data splitEach(KernelCall &c, function_ref<Tokens(StringRef)> split) {
  c.requireRanks({1});
  Shape indices;
  std::vector<std::string> values;
  int64_t longest = 0;
  for (auto [row, string] : llvm::enumerate(c.strings(0))) {
    int64_t column = 0;
    for (StringRef token : split(string)) {
      llvm::append_values(indices, row, column++);
      values.emplace_back(token);
    }
    longest = std::max(longest, column);
  }
  int64_t count = std::ssize(values);
  return {integerTensor(DType::Int64, {count, 2}, indices),
          stringTensor({count}, std::move(values)),
          integerTensor(DType::Int64, {2}, {c[0].size(), longest})};
}

/// Splits at each byte that is in `delimiters`. If that is empty, each byte
/// becomes a token.
Tokens splitAtAny(StringRef string, StringRef delimiters, bool skipEmpty) {
  Tokens tokens;
  if (delimiters.empty() || string.empty()) {
    for (const char &byte : string)
      tokens.emplace_back(&byte, 1);
    return tokens;
  }
  for (size_t start = 0, end = 0; end != StringRef::npos; start = end + 1) {
    end = string.find_first_of(delimiters, start);
    if (StringRef token = string.slice(start, end);
        !token.empty() || !skipEmpty)
      tokens.push_back(token);
  }
  return tokens;
}

/// Unlike Python's `split`, this keeps an empty remainder after the last split
/// that `maxSplits` allows.
Tokens splitAtWhitespace(StringRef string, int64_t maxSplits) {
  Tokens tokens;
  for (string = string.ltrim(kWhitespace); !string.empty();) {
    size_t end = string.find_first_of(kWhitespace);
    tokens.push_back(string.substr(0, end));
    string = string.substr(end).ltrim(kWhitespace);
    if (std::ssize(tokens) == maxSplits) {
      tokens.push_back(string);
      break;
    }
  }
  return tokens;
}

HostKernel split(Setup &s) {
  return [skipEmpty = s.flag("skip_empty")](KernelCall &c) {
    StringRef delimiters = c.string(1);
    return splitEach(c, [&](StringRef string) {
      return splitAtAny(string, delimiters, skipEmpty);
    });
  };
}

HostKernel splitV2(Setup &s) {
  int maxSplits = std::clamp<int64_t>(s.intAttr("maxsplit"), -1, INT_MAX);
  return [=](KernelCall &c) {
    StringRef separator = c.string(1);
    return splitEach(c, [&](StringRef string) {
      if (separator.empty() && maxSplits != 0)
        return splitAtWhitespace(string, maxSplits);
      Tokens tokens;
      string.split(tokens, separator, maxSplits);
      return tokens;
    });
  };
}

} // namespace

void addSplitKernels(KernelTable &ops) {
  ops.add("StringSplit", split);
  ops.add("StringSplitV2", splitV2);
}

} // namespace statelift::host
