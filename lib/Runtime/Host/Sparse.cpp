#include "Runtime/Host/Families.h"

namespace statelift::host {

void addSparseKernels(KernelTable &ops) {}

} // namespace statelift::host
