#include "Support/Memory.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"

#include <fstream>

namespace statelift {
namespace {

/// Filling this much takes far longer than asking the system.
constexpr uint64_t kLeastChecked = 64 << 20;

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Error kNoMemory(
    "there is not enough memory; use a smaller model or smaller inputs");

/// LLVM would end the process. This copy of it is ours alone.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const bool kLlvmThrows = [] {
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { failForMemory(); });
  return true;
}();

} // namespace

bool hasMemoryFor(uint64_t bytes) {
  // Small requests count too, since enough of them fill any machine.
  thread_local uint64_t unchecked = 0;
  unchecked = llvm::SaturatingAdd(unchecked, bytes);
  if (unchecked < kLeastChecked)
    return true;
  unchecked = 0;
  std::ifstream facts("/proc/meminfo");
  uint64_t kibibytes = 0;
  for (std::string word; facts >> word;)
    if (uint64_t amount = 0;
        (word == "MemAvailable:" || word == "SwapFree:") && facts >> amount)
      kibibytes += amount;
  return !facts.is_open() ||
         bytes / 1024 + 2 * kLeastChecked / 1024 <= kibibytes;
}

void failForMemory() { throw Error(kNoMemory); }

std::string explain(const std::exception &exception) {
  if (dynamic_cast<const std::bad_alloc *>(&exception) ||
      dynamic_cast<const std::length_error *>(&exception))
    return kNoMemory.what();
  return exception.what();
}

} // namespace statelift
