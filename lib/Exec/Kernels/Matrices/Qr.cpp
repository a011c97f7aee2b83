#include "Exec/Kernels/Matrices/BatchKernel.h"
#include "Exec/Kernels/Matrices/Reflections.h"

namespace statelift::exec {
namespace {

template <typename T>
void factor(const BatchItem<T> &item, const Qr &qr) {
  auto [dtype, count, rows, columns] = qr.batch;
  OwnedMatrix<T> a = copyOf(item.matrix(0, rows, columns).transposed());
  Reflections<T> reflections(a, item.threads);
  copyTriangle(item.matrix(2, qr.kept, columns), a, reflections.triangulate());

  OwnedMatrix<T> q(qr.kept, rows);
  q.setIdentity();
  reflections.undo(q, /*isIdentity=*/true);
  copy(item.matrix(1, rows, qr.kept), q.transposed());
}

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Qr &qr) {
  return makeBatchKernel(qr.batch, [&](auto item) { factor(item, qr); });
}

} // namespace statelift::exec
