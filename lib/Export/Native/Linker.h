// Joins ELF object files into one, so that no linker need be on the machine.
// It relocates nothing, and so is the same for every architecture. It keeps the
// sections that the exported symbols lead to, and makes all other symbols
// local, so that any number of its results can be in one program.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace statelift::native {

struct LinkJob {
  /// Read-only bytes, which start on a cache line.
  struct Data {
    std::string symbol;
    llvm::StringRef bytes;
  };

  /// These are 64-bit and little-endian, and come from our own build.
  std::vector<llvm::StringRef> objects;
  std::vector<Data> data;
  std::vector<std::string> exported;
  /// A function whose demangled name contains one of these is left out, and
  /// `standIn` takes its place. One `*` in a pattern matches anything.
  std::vector<std::string> leftOut;
  std::string standIn;
};

/// Returns a relocatable object file. Throws Error.
std::string link(const LinkJob &job);

} // namespace statelift::native
