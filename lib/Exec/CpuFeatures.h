// The optional instructions that an exported library's routines may use. The
// compiler enables no others, so a library can check for all that it needs.
#pragma once

#include <cstdint>

namespace statelift::exec {

struct X86Feature {
  enum Register : uint8_t { Ebx, Ecx };

  /// LLVM's name for it.
  const char *name;
  /// Where CPUID reports it.
  uint32_t leaf;
  Register reported;
  uint8_t bit;
  /// The bits of XCR0 that say that the system saves its registers.
  uint8_t savedState = 0;
};

inline constexpr uint8_t kAvxState = 0x06, kAvx512State = 0xE6;

inline constexpr X86Feature kX86Features[] = {
    {"sse3", 1, X86Feature::Ecx, 0},
    {"ssse3", 1, X86Feature::Ecx, 9},
    {"sse4.1", 1, X86Feature::Ecx, 19},
    {"sse4.2", 1, X86Feature::Ecx, 20},
    {"popcnt", 1, X86Feature::Ecx, 23},
    {"movbe", 1, X86Feature::Ecx, 22},
    {"lzcnt", 0x80000001, X86Feature::Ecx, 5},
    {"bmi", 7, X86Feature::Ebx, 3},
    {"bmi2", 7, X86Feature::Ebx, 8},
    {"avx", 1, X86Feature::Ecx, 28, kAvxState},
    {"f16c", 1, X86Feature::Ecx, 29, kAvxState},
    {"fma", 1, X86Feature::Ecx, 12, kAvxState},
    {"avx2", 7, X86Feature::Ebx, 5, kAvxState},
    {"avx512f", 7, X86Feature::Ebx, 16, kAvx512State},
    {"avx512dq", 7, X86Feature::Ebx, 17, kAvx512State},
    {"avx512cd", 7, X86Feature::Ebx, 28, kAvx512State},
    {"avx512bw", 7, X86Feature::Ebx, 30, kAvx512State},
    {"avx512vl", 7, X86Feature::Ebx, 31, kAvx512State},
};

/// A bit for each of kX86Features. On aarch64, routines use only what every
/// processor has, and the set is empty.
using CpuFeatures = uint32_t;

} // namespace statelift::exec
