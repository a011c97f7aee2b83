#include "Base/FloatMode.h"

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace statelift {
namespace {

#ifdef __x86_64__

// The register is MXCSR, which has a bit for operands and one for results.
constexpr uint64_t kStandard = _MM_MASK_MASK;
constexpr uint64_t kFlush = _MM_DENORMALS_ZERO_ON | _MM_FLUSH_ZERO_ON;

uint64_t readControl() { return _mm_getcsr(); }
void writeControl(uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }

#elif defined(__aarch64__)

// The register is FPCR. Its bit FZ serves both, and leaves float16 alone.
constexpr uint64_t kStandard = 0;
constexpr uint64_t kFlush = uint64_t{1} << 24;

uint64_t readControl() { return __builtin_arm_rsr64("fpcr"); }
void writeControl(uint64_t bits) { __builtin_arm_wsr64("fpcr", bits); }

#else
#error "statelift runs on x86-64 and aarch64"
#endif

} // namespace

FloatMode FloatMode::current() { return FloatMode(readControl()); }
FloatMode FloatMode::standard() { return FloatMode(kStandard); }
FloatMode FloatMode::flushing() { return FloatMode(kStandard | kFlush); }
void FloatMode::enter() const { writeControl(control); }

} // namespace statelift
