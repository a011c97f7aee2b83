// Each family of host kernels has a file, which adds them to the table.
#pragma once

#include "Host/Kernels/Kernel.h"

namespace statelift::host {

void addListKernels(KernelTable &ops);
void addTableKernels(KernelTable &ops);
void addMediaKernels(KernelTable &ops);
void addParsingKernels(KernelTable &ops);
void addPrintingKernels(KernelTable &ops);
void addRaggedKernels(KernelTable &ops);
void addSelectionKernels(KernelTable &ops);
void addSequenceKernels(KernelTable &ops);
void addSparseKernels(KernelTable &ops);
void addStringKernels(KernelTable &ops);
void addVariableKernels(KernelTable &ops);
void addVariantArrayKernels(KernelTable &ops);

} // namespace statelift::host
