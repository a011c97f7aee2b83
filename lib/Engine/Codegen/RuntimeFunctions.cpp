#include "Engine/Codegen/RuntimeFunctions.h"

#include <cmath>
#include <cstring>

namespace statelift::engine {
namespace {

/// The compiler's runtime library does these where no instruction does.
template <typename From, typename To>
To convertFloat(From x) {
  return static_cast<To>(x);
}

template <typename Signature>
RuntimeFunction entry(const char *name, Signature *function) {
  return {name, reinterpret_cast<void *>(function)};
}

using Unary = double(double);
using Binary = double(double, double);

} // namespace

std::span<const RuntimeFunction> runtimeFunctions() {
  // None is for bfloat16, which kernels convert with integer arithmetic.
  static const RuntimeFunction functions[] = {
      entry("__extendhfsf2", convertFloat<_Float16, float>),
      entry("__extendhfdf2", convertFloat<_Float16, double>),
      entry("__truncsfhf2", convertFloat<float, _Float16>),
      entry("__truncdfhf2", convertFloat<double, _Float16>),
      entry("memcpy", ::memcpy),
      entry("memmove", ::memmove),
      entry("memset", ::memset),
      entry<Unary>("ceil", ::ceil),
      entry("ceilf", ::ceilf),
      entry<Unary>("cos", ::cos),
      entry("cosf", ::cosf),
      entry<Unary>("floor", ::floor),
      entry("floorf", ::floorf),
      entry<Binary>("fmod", ::fmod),
      entry("fmodf", ::fmodf),
      entry<Binary>("pow", ::pow),
      entry("roundeven", ::roundeven),
      entry("roundevenf", ::roundevenf),
      entry<Unary>("sin", ::sin),
      entry("sinf", ::sinf),
      entry<Unary>("tan", ::tan),
      entry("tanf", ::tanf),
      entry<Unary>("trunc", ::trunc),
      entry("truncf", ::truncf),
  };
  return functions;
}

} // namespace statelift::engine
