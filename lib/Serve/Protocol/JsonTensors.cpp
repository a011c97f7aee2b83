#include "Serve/Protocol/JsonTensors.h"

#include "Base/ElementTypes.h"
#include "Serve/Protocol/Failure.h"

#include <algorithm>

namespace statelift::serve {
namespace {

using Sizes = std::span<const int64_t>;

/// Returns the shape that the first item at each depth suggests.
Shape apparentShape(const Json *value) {
  Shape shape;
  for (; value && value->isList();
       value = value->size() > 0 ? &*value->begin() : nullptr)
    shape.push_back(std::ssize(*value));
  return shape;
}

template <typename Visit>
void forEachElement(const Json &value, Sizes sizes, Visit &visit) {
  if (sizes.empty())
    return visit(value);
  require(value.isList() && std::ssize(value) == sizes.front(),
          "its lists differ in length or in depth");
  for (const Json &item : value)
    forEachElement(item, sizes.subspan(1), visit);
}

[[noreturn]] void failToHold(const Json &value) {
  using Type = Json::Type;
  fail("it holds ", value.type == Type::Signed     ? text(value.toSigned())
                    : value.type == Type::Unsigned ? text(value.toUnsigned())
                    : value.isNumber()
                        ? toString(value.toReal(), DType::Float64)
                    : value.type == Type::Null ? "null"
                    : value.type == Type::Bool ? "a boolean"
                    : value.isBytes()          ? "a string"
                    : value.isList()           ? "a list"
                                               : "an object");
}

double realOf(const Json &value) {
  if (!value.isNumber())
    failToHold(value);
  return value.toReal();
}

template <typename Integer>
Integer integerOf(const Json &value) {
  auto narrow = [&](auto whole) {
    if (!std::in_range<Integer>(whole))
      failToHold(value);
    return static_cast<Integer>(whole);
  };
  if (value.type == Json::Type::Signed)
    return narrow(value.toSigned());
  if (value.type == Json::Type::Unsigned)
    return narrow(value.toUnsigned());
  // From here on, a float64 may have been rounded to a whole number.
  constexpr double kLeastInexact = 0x1p53;
  double real = realOf(value);
  if (real != std::trunc(real) || std::abs(real) >= kLeastInexact)
    failToHold(value);
  return narrow(static_cast<int64_t>(real));
}

bool boolOf(const Json &value) {
  if (value.type != Json::Type::Bool && integerOf<uint8_t>(value) > 1)
    failToHold(value);
  return value.toReal() != 0;
}

/// `walk` passes each element in turn to its argument.
template <typename Walk>
void fill(Tensor &tensor, Walk walk) {
  int64_t next = 0;
  if (tensor.dtype() == DType::String)
    return walk([&](const Json &value) {
      if (!value.isBytes())
        failToHold(value);
      tensor.strings()[next++] = value.toBytes();
    });
  if (tensor.dtype() == DType::Bool)
    return walk([&](const Json &value) {
      tensor.data()[next++] = std::byte{boolOf(value)};
    });
  if (isHalf(tensor.dtype()))
    return walk([&](const Json &value) { tensor.set(next++, realOf(value)); });
  withCppType(tensor.dtype(), [&]<typename T>(T) {
    T *elements = tensor.as<T>().data();
    walk([&](const Json &value) {
      if constexpr (std::is_integral_v<T>)
        elements[next++] = integerOf<T>(value);
      else
        elements[next++] = static_cast<T>(realOf(value));
    });
  });
}

Tensor read(std::span<const Json *const> values, bool isStacked,
            const TensorSpec &input) try {
  Shape inner = apparentShape(values.empty() ? nullptr : values.front());
  auto walk = [&](auto visit) {
    for (const Json *value : values)
      forEachElement(*value, inner, visit);
  };
  // The first items alone could claim a tensor far larger than the body.
  walk([](const Json &) {});
  Shape shape = inner;
  if (isStacked)
    shape.insert(shape.begin(), std::ssize(values));
  // An empty list does not show the sizes of what it would hold.
  if (input.shape && !shape.empty() && shape.back() == 0)
    while (shape.size() < input.shape->size())
      shape.push_back(std::max<int64_t>((*input.shape)[shape.size()], 0));
  Tensor tensor(input.dtype, std::move(shape));
  fill(tensor, walk);
  return tensor;
} catch (const Error &error) {
  failWithin(error, "the input '", input.name, "' must be ", toString(input),
             ", but ");
}

void writeFrom(JsonWriter &json, const Tensor &tensor, bool isBinary,
               Sizes sizes, int64_t &next) {
  if (sizes.empty() && tensor.dtype() == DType::String)
    return json.writeBytes(tensor.strings()[next++], isBinary);
  if (sizes.empty())
    return json.writeNumber(tensor.get(next++), tensor.dtype());
  json.arrayBegin();
  for (int64_t index = 0; index < sizes.front(); ++index)
    writeFrom(json, tensor, isBinary, sizes.subspan(1), next);
  json.arrayEnd();
}

} // namespace

Tensor readTensor(const Json &value, const TensorSpec &input) {
  const Json *only = &value;
  return read({&only, 1}, /*isStacked=*/false, input);
}

Tensor readRows(std::span<const Json *const> rows, const TensorSpec &input) {
  return read(rows, /*isStacked=*/true, input);
}

void writeTensor(JsonWriter &json, std::string_view name, const Tensor &tensor,
                 std::optional<int64_t> row) {
  Sizes sizes = Sizes(tensor.shape()).subspan(row ? 1 : 0);
  int64_t next = row ? *row * numElements(sizes) : 0;
  writeFrom(json, tensor, name.ends_with("_bytes"), sizes, next);
}

void requireMemoryForText(const Tensor &tensor) {
  // A number takes up to 25 bytes, and a string that grows is held twice.
  constexpr uint64_t kBytesPerItem = 50;
  // An empty tensor still has a pair of brackets for each of its empty lists.
  const Shape &shape = tensor.shape();
  requireMemoryForAnswer(
      numElements({shape.begin(), std::ranges::find(shape, 0)}), kBytesPerItem);
}

} // namespace statelift::serve
