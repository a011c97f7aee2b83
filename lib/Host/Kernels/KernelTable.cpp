#include "Host/Kernels/Families.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift::host {

KernelTable::KernelTable() {
  struct Family {
    const char *name;
    void (*addKernels)(KernelTable &);
    /// Whether its kernels may give an input, or a tensor that they keep.
    bool passesTensorsOn = false;
  };
  constexpr Family kFamilies[] = {
      {"Image and sound files", addMediaKernels},
      {"Lists and optionals", addListKernels, true},
      {"Lookup tables", addTableKernels},
      {"Parsing", addParsingKernels},
      {"Printing", addPrintingKernels, true},
      {"Ragged tensors", addRaggedKernels},
      {"Selections", addSelectionKernels},
      {"Sequences", addSequenceKernels},
      {"Sparse tensors", addSparseKernels},
      {"Strings", addStringKernels},
      {"Variables", addVariableKernels, true},
      {"Variants of ragged and sparse rows", addVariantArrayKernels, true},
  };
  for (auto [name, addKernels, passesTensorsOn] : kFamilies) {
    family = name;
    givesNewTensors = !passesTensorsOn;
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
    kernels[name] = {make, traits, family, givesNewTensors};
}

void KernelTable::addPlain(StringRef names, tf::Trait traits,
                           const HostKernel &kernel) {
  add(names, traits, [kernel](Setup &) { return kernel; });
}

} // namespace statelift::host
