// The hash functions that string ops and feature crosses share.
#pragma once

#include "Base/MurmurHash.h"
#include "Host/Kernels/Kernel.h"

namespace statelift::host {

uint64_t farmHash(StringRef bytes);
/// SipHash-2-4. Throws Error unless the key is two integers.
uint64_t sipHash(StringRef bytes, ArrayRef<int64_t> key);

} // namespace statelift::host
