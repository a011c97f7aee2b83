#include "Host/Kernels/Families.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift::host {

KernelTable::KernelTable() {
  constexpr std::pair<const char *, void (*)(KernelTable &)> kFamilies[] = {
      {"Lists and optionals", addListKernels},
      {"Lookup tables", addTableKernels},
      {"Parsing", addParsingKernels},
      {"Printing", addPrintingKernels},
      {"Ragged tensors", addRaggedKernels},
      {"Selections", addSelectionKernels},
      {"Sparse tensors", addSparseKernels},
      {"Strings", addStringKernels},
      {"Variables", addVariableKernels},
  };
  for (auto [name, addKernels] : kFamilies) {
    family = name;
    addKernels(*this);
  }
}

const KernelTable &KernelTable::get() {
  static const KernelTable table;
  return table;
}

const KernelEntry *KernelTable::find(StringRef name) const {
  auto found = kernels.find(name);
  return found == kernels.end() ? nullptr : &found->second;
}

void KernelTable::add(StringRef names, tf::Trait traits,
                      const std::function<HostKernel(Setup &)> &make) {
  for (StringRef name : llvm::split(names, ' '))
    kernels[name] = {make, traits, family};
}

void KernelTable::addPlain(StringRef names, tf::Trait traits,
                           const HostKernel &kernel) {
  add(names, traits, [kernel](Setup &) { return kernel; });
}

} // namespace statelift::host
