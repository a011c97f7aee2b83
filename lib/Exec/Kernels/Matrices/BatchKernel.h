// Runs a function of one matrix on a batch, in the batch's dtype.
#pragma once

#include "Exec/Kernels/Factorizations.h"
#include "Exec/Kernels/Matrices/Matrix.h"
#include "Exec/Threads.h"

namespace statelift::exec {

/// The work on one matrix of a batch.
template <typename T>
struct BatchItem {
  /// Returns this item's part of an operand or a result.
  template <typename Element = T>
  Matrix<Element> matrix(size_t operand, int64_t rows, int64_t columns) const {
    return {static_cast<Element *>(addresses[operand]) + index * rows * columns,
            rows, columns};
  }

  void *const *addresses;
  int64_t index;
  int threads;
};

template <typename T, typename Work>
class BatchKernel : public LibraryKernel {
public:
  BatchKernel(const MatrixBatch &batch, Work work) : batch(batch), work(work) {}

  void run(const KernelCall &call) override {
    // Fewer elements are not worth waking a thread for.
    constexpr int64_t kMinSharedElements = 512;
    int threads = call.options.threads;
    bool sharesBatch =
        2 * batch.count > threads && batch.count > 1 &&
        batch.count * batch.rows * batch.columns >= kMinSharedElements;
    shareOut(
        batch.count, 1, sharesBatch ? threads : 1,
        [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i)
            work(BatchItem<T>{call.addresses, i, sharesBatch ? 1 : threads});
        });
  }

private:
  const MatrixBatch &batch;
  Work work;
};

/// `work` takes a BatchItem of any type of element.
template <typename Work>
std::unique_ptr<LibraryKernel> makeBatchKernel(const MatrixBatch &batch,
                                               Work work) {
  auto make = [&]<typename T>(T) -> std::unique_ptr<LibraryKernel> {
    return std::make_unique<BatchKernel<T, Work>>(batch, work);
  };
  switch (batch.dtype) {
  case DType::Float32:
    return make(0.0F);
  case DType::Float64:
    return make(0.0);
  case DType::Complex64:
    return make(std::complex<float>());
  default:
    return make(std::complex<double>());
  }
}

} // namespace statelift::exec
