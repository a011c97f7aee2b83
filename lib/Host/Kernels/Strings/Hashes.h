// The hash functions that string ops, feature crosses and tables share.
#pragma once

#include "Host/Kernels/Kernel.h"

namespace statelift::host {

uint64_t farmHash(StringRef bytes);
/// MurmurHash64A, with the seed that TensorFlow gives it.
uint64_t murmurHash(StringRef bytes);
/// SipHash-2-4. Throws Error unless the key is two integers.
uint64_t sipHash(StringRef bytes, ArrayRef<int64_t> key);
/// One hash of two, which depends on their order.
uint64_t combineHashes(uint64_t first, uint64_t second);

} // namespace statelift::host
