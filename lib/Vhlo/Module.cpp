#include "Vhlo/Module.h"

#include "Base/Limits.h"

#include <cstring>

namespace statelift::vhlo {
namespace {

template <typename T>
const T &typed(const Dictionary &dictionary, StringRef key) {
  const Attribute *found = dictionary.find(key);
  const T *value = found ? std::get_if<T>(&found->value) : nullptr;
  require(value != nullptr, ErrorKind::DamagedFile, "its attribute '", key,
          "' is missing or of the wrong type");
  return *value;
}

} // namespace

DType Type::tensorDType() const {
  require(form == Form::Tensor, ErrorKind::Unsupported,
          "it has a value that is not a tensor, such as a tuple");
  require(dtype.has_value(), ErrorKind::Unsupported,
          "it has a tensor of quantized numbers, of floats narrower than 16 "
          "bits or of integers narrower than 8; use a wider dtype");
  return *dtype;
}

const Shape &Type::fixedShape() const {
  require(shape && !llvm::is_contained(*shape, kOpen), ErrorKind::DamagedFile,
          "it leaves a shape open that must be fixed");
  return *shape;
}

Tensor Elements::decode() const {
  DType dtype = type->tensorDType();
  auto count = static_cast<size_t>(numElements(type->fixedShape()));
  bool isPacked = dtype == DType::Bool && bytes.size() == (count + 7) / 8;
  bool isSplat = !isPacked && bytes.size() == sizeOf(dtype);
  require(isPacked || isSplat || bytes.size() == count * sizeOf(dtype),
          ErrorKind::DamagedFile, "a constant of ", dtype, " and the shape ",
          *type->shape, " has ", bytes.size(), " bytes");
  Tensor tensor(dtype, isSplat ? Shape() : *type->shape);
  if (dtype == DType::Bool)
    for (auto [i, flag] : llvm::enumerate(tensor.as<bool>()))
      flag = isPacked ? (bytes[i / 8] >> (i % 8) & 1) != 0 : bytes[i] != 0;
  else if (!bytes.empty())
    std::memcpy(tensor.data(), bytes.data(), bytes.size());
  return tensor;
}

const Attribute *Dictionary::find(StringRef key) const {
  const Attribute *own = entries.lookup(key);
  return own || !more ? own : more->find(key);
}

int64_t Dictionary::integer(StringRef key) const {
  return typed<int64_t>(*this, key);
}

StringRef Dictionary::string(StringRef key) const {
  return typed<StringRef>(*this, key);
}

const Elements &Dictionary::elements(StringRef key) const {
  return typed<Elements>(*this, key);
}

const Array &Dictionary::array(StringRef key) const {
  return typed<Array>(*this, key);
}

const Dictionary &Dictionary::dictionary(StringRef key) const {
  return typed<Dictionary>(*this, key);
}

Shape Dictionary::integers(StringRef key) const {
  const Elements &stored = elements(key);
  int64_t count = numElements(stored.type->fixedShape());
  // The longest list has the padding on both sides of each axis.
  require(count <= 2 * kMaxRank, ErrorKind::DamagedFile, "its attribute '", key,
          "' is too long");
  Tensor numbers = convertFaithfully(stored.decode(), DType::Int64);
  Shape values;
  for (int64_t i = 0; i < count; ++i) {
    values.push_back(numbers.as<int64_t>()[i % numbers.size()]);
    require(-kMaxElements <= values.back() && values.back() <= kMaxElements,
            ErrorKind::DamagedFile, "its attribute '", key,
            "' is out of range");
  }
  return values;
}

const Block &Module::function(StringRef name) const {
  const Block *body = functions.lookup(name);
  require(body != nullptr, ErrorKind::DamagedFile,
          "its module has no function '", name, "'");
  return *body;
}

} // namespace statelift::vhlo
