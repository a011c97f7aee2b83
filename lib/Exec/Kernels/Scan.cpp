#include "Exec/Kernels/Scan.h"

#include "Exec/Threads.h"

#include <algorithm>
#include <functional>

namespace statelift::exec {
namespace {

/// Fewer elements are not worth waking a thread for.
constexpr int64_t kMinSharedElements = 1 << 15;

template <typename T, typename Combine>
class ScanKernel : public LibraryKernel {
public:
  explicit ScanKernel(const Scan &scan) : scan(scan) {}

  void run(const KernelCall &call) override {
    int64_t slab = scan.length * scan.inner;
    int64_t count = scan.outer * slab;
    if (count == 0)
      return;
    shareOut(count, slab, count < kMinSharedElements ? 1 : call.options.threads,
             [&](int64_t start, int64_t end) {
               for (; start < end; start += slab)
                 runSlab(static_cast<const T *>(call.addresses[0]) + start,
                         static_cast<T *>(call.addresses[1]) + start);
             });
  }

private:
  void runSlab(const T *terms, T *totals) const {
    Combine combine;
    T neutral = scan.isProduct;
    int64_t length = scan.length;
    int64_t inner = scan.inner;
    if (inner == 1) {
      T total = neutral;
      for (int64_t i = 0; i < length; ++i)
        totals[i] = total = combine(total, terms[i]);
      return;
    }
    for (int64_t j = 0; j < inner; ++j)
      totals[j] = combine(neutral, terms[j]);
    for (int64_t row = inner; row < length * inner; row += inner)
      std::transform(totals + row - inner, totals + row, terms + row,
                     totals + row, combine);
  }

  const Scan &scan;
};

template <typename T>
std::unique_ptr<LibraryKernel> kernelFor(const Scan &scan) {
  if (scan.isProduct)
    return std::make_unique<ScanKernel<T, std::multiplies<>>>(scan);
  return std::make_unique<ScanKernel<T, std::plus<>>>(scan);
}

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Scan &scan) {
  bool isWide = sizeOf(scan.dtype) == 8;
  if (isFloat(scan.dtype))
    return isWide ? kernelFor<double>(scan) : kernelFor<float>(scan);
  // Unsigned arithmetic wraps, and gives the bits of a signed result too.
  return isWide ? kernelFor<uint64_t>(scan) : kernelFor<uint32_t>(scan);
}

} // namespace statelift::exec
