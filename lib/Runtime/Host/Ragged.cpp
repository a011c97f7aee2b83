#include "Runtime/Host/Families.h"

namespace statelift::host {

void addRaggedKernels(KernelTable &ops) {}

} // namespace statelift::host
