#include "Runtime/Host/Families.h"

namespace statelift::host {

void addSelectionKernels(KernelTable &ops) {}

} // namespace statelift::host
