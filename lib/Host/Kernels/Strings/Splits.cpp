// Splitting strings into tokens.

#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/Strings/Common.h"

#include <bitset>

namespace statelift::host {
namespace {

using Tokens = std::vector<StringRef>;

/// A sparse matrix with a row for each string of the first input, of the tokens
/// that `split` appends.
Data splitEach(KernelCall &c, function_ref<void(StringRef, Tokens &)> split) {
  c.requireRanks({1});
  Tokens tokens;
  Shape splits{0};
  for (StringRef string : c.strings(0)) {
    split(string, tokens);
    splits.push_back(std::ssize(tokens));
  }
  return {sparseIndices(splits), stringVector(tokens),
          integerVector({c[0].size(), longestRow(splits)})};
}

using ByteSet = std::bitset<256>;

/// Splits at each byte that is in `delimiters`. If that is empty, each byte
/// becomes a token.
void splitAtAny(StringRef string, const ByteSet &delimiters, bool skipEmpty,
                Tokens &tokens) {
  if (delimiters.none() || string.empty()) {
    for (const char &byte : string)
      tokens.emplace_back(&byte, 1);
    return;
  }
  for (size_t start = 0, end = 0; end <= string.size(); ++end) {
    if (end < string.size() && !delimiters[static_cast<uint8_t>(string[end])])
      continue;
    if (start < end || !skipEmpty)
      tokens.push_back(string.slice(start, end));
    start = end + 1;
  }
}

/// Unlike Python's `split`, this keeps an empty remainder after the last split
/// that `maxSplits` allows.
void splitAtWhitespace(StringRef string, int64_t maxSplits, Tokens &tokens) {
  for (string = string.drop_while(llvm::isSpace); !string.empty();) {
    tokens.push_back(string.take_until(llvm::isSpace));
    string = string.drop_front(tokens.back().size()).drop_while(llvm::isSpace);
    if (--maxSplits == 0)
      return tokens.push_back(string);
  }
}

/// A negative `maxSplits` sets no limit.
void splitAt(StringRef string, StringRef separator, int64_t maxSplits,
             Tokens &tokens) {
  for (; maxSplits != 0; --maxSplits) {
    size_t end = string.find(separator);
    if (end == StringRef::npos)
      break;
    tokens.push_back(string.take_front(end));
    string = string.drop_front(end + separator.size());
  }
  tokens.push_back(string);
}

HostKernel split(Setup &s) {
  return [skipEmpty = s.flag("skip_empty")](KernelCall &c) {
    ByteSet delimiters;
    for (uint8_t byte : c.string(1))
      delimiters.set(byte);
    return splitEach(c, [&](StringRef string, Tokens &tokens) {
      splitAtAny(string, delimiters, skipEmpty, tokens);
    });
  };
}

HostKernel splitV2(Setup &s) {
  int64_t maxSplits = std::max<int64_t>(s.intAttr("maxsplit"), -1);
  return [=](KernelCall &c) {
    StringRef separator = c.string(1);
    return splitEach(c, [&](StringRef string, Tokens &tokens) {
      if (separator.empty() && maxSplits != 0)
        splitAtWhitespace(string, maxSplits, tokens);
      else
        splitAt(string, separator, maxSplits, tokens);
    });
  };
}

} // namespace

void addSplitKernels(KernelTable &ops) {
  ops.add("StringSplit", split);
  ops.add("StringSplitV2", splitV2);
}

} // namespace statelift::host
