#include "Runtime/Host/Families.h"

namespace statelift::host {

void addVariableKernels(KernelTable &ops) {}

} // namespace statelift::host
