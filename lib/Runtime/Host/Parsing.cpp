#include "Runtime/Host/Families.h"

namespace statelift::host {

void addParsingKernels(KernelTable &ops) {}

} // namespace statelift::host
