#include "Runtime/Host/Families.h"

namespace statelift::host {

void addTableKernels(KernelTable &ops) {}

} // namespace statelift::host
