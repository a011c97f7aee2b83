// Each type and attribute starts with a code of its dialect. VHLO never changes
// what a code means, and only adds new ones.

#include "Vhlo/Decoder.h"

#include "Base/Limits.h"
#include "llvm/Support/MathExtras.h"

namespace statelift::vhlo {
namespace {

enum class TypeCode : uint8_t {
  Complex = 1,
  RankedTensor = 20,
  RankedTensorWithEncoding = 21,
  Token = 22,
  UnrankedTensor = 25,
};

constexpr std::pair<uint64_t, DType> kElementCodes[] = {
    {0, DType::Bool},    {2, DType::BFloat16}, {3, DType::Float16},
    {4, DType::Float32}, {5, DType::Float64},  {9, DType::Int64},
    {11, DType::Int8},   {12, DType::Int16},   {13, DType::Int32},
    {14, DType::Int64},  {16, DType::UInt8},   {17, DType::UInt16},
    {18, DType::UInt32}, {19, DType::UInt64}};

enum class AttributeCode : uint8_t {
  Array = 1,
  Bool = 2,
  ComparisonDirection = 3,
  ComparisonType = 4,
  Dictionary = 6,
  FftType = 7,
  Integer = 9,
  RngAlgorithm = 12,
  String = 14,
  Tensor = 15,
  Transpose = 16,
};

enum class BuiltinCode : uint8_t {
  Dictionary = 1,
  String = 2,
  NameLocation = 14,
};

/// No key that we look up is longer, so a longer one need not be hashed.
constexpr size_t kMaxKeyLength = 64;

template <typename Code>
Code codeOf(uint64_t number) {
  return static_cast<Code>(std::min<uint64_t>(number, UINT8_MAX));
}

/// This also ends a cycle.
void requireShallow(int depth) {
  requireSound(depth <= kMaxNesting,
               "attributes or types are nested beyond the limit of ",
               kMaxNesting);
}

} // namespace

const Type *Decoder::type(uint64_t index, int depth) {
  if (!entryOf(types, index)) {
    requireShallow(depth);
    auto [dialect, bytes] = encodedTypes[index];
    types[index] = std::make_unique<Type>(
        dialect == "vhlo" ? readType(Cursor(bytes), depth + 1) : Type());
  }
  return types[index].get();
}

Type Decoder::readType(Cursor in, int depth) {
  uint64_t code = in.number();
  for (auto [known, dtype] : kElementCodes)
    if (code == known)
      return {Type::Form::Element, dtype, {}};
  switch (codeOf<TypeCode>(code)) {
  case TypeCode::Complex: {
    std::optional<DType> part = type(in.number(), depth)->dtype;
    if (part != DType::Float32 && part != DType::Float64)
      return {};
    return {Type::Form::Element, complexOf(*part), {}};
  }
  case TypeCode::RankedTensorWithEncoding:
    // The encoding only bounds the open sizes.
    in.number();
    return readTensorType(in, /*isRanked=*/true, depth);
  case TypeCode::RankedTensor:
    return readTensorType(in, /*isRanked=*/true, depth);
  case TypeCode::UnrankedTensor:
    return readTensorType(in, /*isRanked=*/false, depth);
  case TypeCode::Token:
    return {Type::Form::Token, {}, {}};
  }
  return {};
}

Type Decoder::readTensorType(Cursor in, bool isRanked, int depth) {
  std::optional<Shape> shape;
  if (isRanked) {
    size_t rank = in.count();
    require(rank <= kMaxRank, ErrorKind::Unsupported, "a tensor of rank ", rank,
            " is beyond the limit of ", kMaxRank);
    for (int64_t &size : shape.emplace(rank)) {
      size = in.signedNumber();
      requireSound(size == Type::kOpen || (0 <= size && size <= kMaxElements),
                   "a tensor has the size ", size);
    }
  }
  return {Type::Form::Tensor, type(in.number(), depth)->dtype, shape};
}

const Attribute *Decoder::attribute(uint64_t index, int depth) {
  if (!entryOf(attributes, index)) {
    requireShallow(depth);
    auto [dialect, bytes] = encodedAttributes[index];
    attributes[index] = std::make_unique<Attribute>(
        dialect == "vhlo"      ? readAttribute(Cursor(bytes), depth + 1)
        : dialect == "builtin" ? readBuiltinAttribute(Cursor(bytes), depth + 1)
                               : Attribute());
  }
  return attributes[index].get();
}

Attribute Decoder::readBuiltinAttribute(Cursor in, int depth) {
  switch (codeOf<BuiltinCode>(in.number())) {
  case BuiltinCode::Dictionary:
    return {readDictionary(in, depth)};
  case BuiltinCode::String:
    return {entryOf(strings, in.number())};
  case BuiltinCode::NameLocation:
    if (const auto *name =
            std::get_if<StringRef>(&attribute(in.number(), depth)->value))
      return {*name};
  }
  return {};
}

Attribute Decoder::readAttribute(Cursor in, int depth) {
  switch (codeOf<AttributeCode>(in.number())) {
  case AttributeCode::Array: {
    Array items(in.count());
    for (const Attribute *&item : items)
      item = attribute(in.number(), depth);
    return {std::move(items)};
  }
  case AttributeCode::Bool:
  case AttributeCode::ComparisonDirection:
  case AttributeCode::ComparisonType:
  case AttributeCode::FftType:
  case AttributeCode::RngAlgorithm:
  case AttributeCode::Transpose:
    return {static_cast<int64_t>(in.number())};
  case AttributeCode::Dictionary:
    return {readDictionary(in, depth)};
  case AttributeCode::Integer:
    return readInteger(in, depth);
  case AttributeCode::String:
    return {entryOf(strings, in.number())};
  case AttributeCode::Tensor: {
    const Type *tensor = type(in.number(), depth);
    return {Elements{tensor, in.take(in.number())}};
  }
  }
  return {};
}

Attribute Decoder::readInteger(Cursor in, int depth) {
  std::optional<DType> dtype = type(in.number(), depth)->dtype;
  if (!dtype || !isInteger(*dtype))
    return {};
  int64_t bits = sizeOf(*dtype) == 1 ? in.byte() : in.signedNumber();
  return {isSigned(*dtype) ? llvm::SignExtend64(bits, 8 * sizeOf(*dtype))
                           : bits};
}

Dictionary Decoder::readDictionary(Cursor in, int depth) {
  Dictionary dictionary;
  for (size_t left = in.count(); left > 0; --left) {
    const auto *key =
        std::get_if<StringRef>(&attribute(in.number(), depth)->value);
    requireSound(key != nullptr, "the name of an attribute is not a string");
    const Attribute *value = attribute(in.number(), depth);
    if (key->size() <= kMaxKeyLength)
      dictionary.entries[*key] = value;
  }
  return dictionary;
}

} // namespace statelift::vhlo
