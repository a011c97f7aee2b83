// Tensors as nested lists, the way people type and read them.

#include "Support/Fail.h"
#include "Support/Limits.h"
#include "Support/TensorIO.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

namespace json = llvm::json;

namespace statelift {
namespace {

/// The JSON parser recurses, so its depth is bounded beforehand.
void requireShallow(std::string_view source) {
  int64_t depth = 0;
  bool isQuoted = false;
  for (size_t i = 0; i < source.size(); ++i) {
    char c = source[i];
    i += c == '\\';
    isQuoted ^= c == '"';
    if (!isQuoted)
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    require(depth <= kMaxRank, "its lists are nested too deeply");
  }
}

void collect(const json::Value &value, llvm::ArrayRef<int64_t> shape,
             std::vector<Scalar> &numbers, std::vector<std::string> &strings) {
  const json::Array *list = value.getAsArray();
  require(list ? !shape.empty() && std::ssize(*list) == shape.front()
               : shape.empty(),
          "its lists differ in length");
  if (list) {
    for (const json::Value &item : *list)
      collect(item, shape.drop_front(), numbers, strings);
  } else if (auto string = value.getAsString()) {
    strings.push_back(string->str());
  } else if (auto flag = value.getAsBoolean()) {
    numbers.emplace_back(int64_t{*flag});
  } else if (auto large = value.getAsUINT64(); large && *large > INT64_MAX) {
    numbers.emplace_back(*large);
  } else if (auto real = value.getAsNumber()) {
    auto whole = value.getAsInteger();
    bool isMinusZero = *real == 0 && std::signbit(*real);
    numbers.push_back(whole && !isMinusZero ? Scalar(*whole) : Scalar(*real));
  } else {
    fail(value, " is not a number or a string");
  }
}

DType dtypeFor(llvm::ArrayRef<Scalar> numbers) {
  bool hasLarge = false;
  bool hasNegative = false;
  for (const Scalar &number : numbers) {
    if (std::holds_alternative<double>(number))
      return DType::Float64;
    const auto *whole = std::get_if<int64_t>(&number);
    hasLarge |= !whole;
    hasNegative |= whole && *whole < 0;
  }
  if (!hasLarge)
    return DType::Int64;
  return hasNegative ? DType::Float64 : DType::UInt64;
}

/// The items shown at each end of a list, in a tensor too large to show whole.
constexpr int64_t kEdgeItems = 3;
constexpr int64_t kMaxShownWhole = 64;

/// Control characters, and bytes that are not UTF-8, appear as \xHH.
void printQuoted(llvm::raw_ostream &os, llvm::StringRef string) {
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

Tensor parseTensor(std::string_view source) {
  requireShallow(source);
  llvm::Expected<json::Value> value = json::parse(source);
  if (!value) {
    llvm::consumeError(value.takeError());
    fail("'", source, "' is not a JSON number or list, such as 0.5 or [1, 2]; ",
         "strings take double quotes, as in [\"a\", \"b\"]");
  }

  Shape shape;
  for (const json::Array *list = value->getAsArray(); list;
       list = list->empty() ? nullptr : list->front().getAsArray())
    shape.push_back(std::ssize(*list));
  std::vector<Scalar> numbers;
  std::vector<std::string> strings;
  collect(*value, shape, numbers, strings);
  if (!strings.empty()) {
    require(numbers.empty(), "it mixes numbers and strings");
    return Tensor(DType::String, shape, strings.data()).clone();
  }

  Tensor tensor(dtypeFor(numbers), shape);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, numbers[i]);
  return tensor;
}

std::string formatTensor(const Tensor &tensor) {
  if (tensor.size() == 0)
    return "[]";
  std::string result;
  llvm::raw_string_ostream os(result);
  print(os, tensor, 0, 0);
  return result;
}

} // namespace statelift
