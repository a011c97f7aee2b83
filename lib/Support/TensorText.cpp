// Tensors as nested lists, the way people type and read them.

#include "Support/Fail.h"
#include "Support/Limits.h"
#include "Support/TensorIO.h"
#include "llvm/Support/JSON.h"

namespace json = llvm::json;

namespace statelift {
namespace {

void collect(const json::Value &value, llvm::ArrayRef<int64_t> shape,
             std::vector<Scalar> &numbers) {
  const json::Array *list = value.getAsArray();
  require(list ? !shape.empty() && std::ssize(*list) == shape.front()
               : shape.empty(),
          "its lists differ in length");
  if (list) {
    for (const json::Value &item : *list)
      collect(item, shape.drop_front(), numbers);
  } else if (auto flag = value.getAsBoolean()) {
    numbers.emplace_back(int64_t{*flag});
  } else if (auto large = value.getAsUINT64(); large && *large > INT64_MAX) {
    numbers.emplace_back(*large);
  } else if (auto real = value.getAsNumber()) {
    auto whole = value.getAsInteger();
    bool isMinusZero = *real == 0 && std::signbit(*real);
    numbers.push_back(whole && !isMinusZero ? Scalar(*whole) : Scalar(*real));
  } else {
    fail(value, " is not a number");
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

void print(llvm::raw_ostream &os, const Tensor &tensor, size_t dimension,
           int64_t index) {
  if (dimension == tensor.shape().size()) {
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
  // The JSON parser recurses, so its depth is bounded beforehand.
  int64_t depth = 0;
  for (char c : source) {
    depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    require(depth <= kMaxRank, "its lists are nested too deeply");
  }
  llvm::Expected<json::Value> value = json::parse(source);
  if (!value) {
    llvm::consumeError(value.takeError());
    fail("'", source, "' is not a JSON number or list, such as 0.5 or [1, 2]");
  }

  Shape shape;
  for (const json::Array *list = value->getAsArray(); list;
       list = list->empty() ? nullptr : list->front().getAsArray())
    shape.push_back(std::ssize(*list));
  std::vector<Scalar> numbers;
  collect(*value, shape, numbers);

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
