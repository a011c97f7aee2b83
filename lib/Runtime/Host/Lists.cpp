#include "Runtime/Host/Families.h"

namespace statelift::host {

void addListKernels(KernelTable &ops) {}

} // namespace statelift::host
