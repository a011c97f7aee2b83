#include "Exec/Kernels/Vectors.h"

#include <cstdlib>

namespace statelift::exec {
namespace {

int detectVectorBytes() {
#if defined(__x86_64__)
  if (std::getenv("STATELIFT_BASELINE_CPU"))
    return 16;
  if (__builtin_cpu_supports("x86-64-v4") &&
      !std::getenv("STATELIFT_NO_AVX512"))
    return 64;
  if (__builtin_cpu_supports("x86-64-v3"))
    return 32;
#endif
  return 16;
}

} // namespace

int vectorBytes() {
  static const int bytes = detectVectorBytes();
  return bytes;
}

} // namespace statelift::exec
