#include "Runtime/Host/Families.h"

namespace statelift::host {

void addPrintingKernels(KernelTable &ops) {}

} // namespace statelift::host
