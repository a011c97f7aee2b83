#include "Host/Kernels/Sequences/Ctc.h"

#include "Exec/Threads.h"

namespace statelift::host {

Logits::Logits(KernelCall &call, int64_t lengthsInput)
    : values(call[0]), lengths(call.integers(lengthsInput)),
      threads(call.threads) {
  call.requireRanks({3});
  require(isFloat(values.dtype()) && !isHalf(values.dtype()),
          ErrorKind::Unsupported, "its logits are ", values.dtype(),
          ", but must be float32 or float64");
  int64_t times = values.shape()[0];
  batch = values.shape()[1];
  classes = values.shape()[2];
  require(times > 0 && classes > 0, "its logits of shape ", values.shape(),
          " must have a time step and a class");
  requireShape("its sequence_length", call[lengthsInput].shape(), batch);
  for (int64_t length : lengths)
    require(0 <= length && length <= times, "the sequence length ", length,
            " is not in [0, ", times, "]");
}

void Logits::share(double cost, function_ref<void(int64_t)> task) const {
  exec::parallelFor(batch,
                    exec::threadsWorthUsing(
                        cost * static_cast<double>(values.size()), threads),
                    task);
}

} // namespace statelift::host
