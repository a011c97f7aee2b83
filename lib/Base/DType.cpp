#include "statelift/DType.h"

#include <array>
#include <string>

namespace statelift {
namespace {

struct Traits {
  std::string_view name;
  Kind kind;
  size_t size;
};

constexpr std::array<Traits, kNumDTypes> kTraits{{
    {"bool", Kind::Bool, 1},
    {"int8", Kind::Signed, 1},
    {"int16", Kind::Signed, 2},
    {"int32", Kind::Signed, 4},
    {"int64", Kind::Signed, 8},
    {"uint8", Kind::Unsigned, 1},
    {"uint16", Kind::Unsigned, 2},
    {"uint32", Kind::Unsigned, 4},
    {"uint64", Kind::Unsigned, 8},
    {"float16", Kind::Float, 2},
    {"bfloat16", Kind::Float, 2},
    {"float32", Kind::Float, 4},
    {"float64", Kind::Float, 8},
    {"complex64", Kind::Complex, 8},
    {"complex128", Kind::Complex, 16},
    {"string", Kind::String, sizeof(std::string)},
}};

const Traits &traitsOf(DType dtype) {
  return kTraits[static_cast<size_t>(dtype)];
}

} // namespace

std::string_view nameOf(DType dtype) { return traitsOf(dtype).name; }
Kind kindOf(DType dtype) { return traitsOf(dtype).kind; }
size_t sizeOf(DType dtype) { return traitsOf(dtype).size; }

std::optional<DType> findDType(Kind kind, size_t size) {
  for (size_t i = 0; i < kTraits.size(); ++i)
    if (kind != Kind::String && kTraits[i].kind == kind &&
        kTraits[i].size == size)
      return static_cast<DType>(i);
  return std::nullopt;
}

} // namespace statelift
