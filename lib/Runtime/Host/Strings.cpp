#include "Runtime/Host/Families.h"

namespace statelift::host {

void addStringKernels(KernelTable &ops) {}

} // namespace statelift::host
