#pragma once

#include "Export/Native/Interface.h"

namespace statelift::native {

/// The symbols that the runtime finds a model by.
struct Symbols {
  std::string image;
  /// A piece of data that is all zeros has no symbol.
  std::vector<std::string> data;
  /// The size of the largest such piece.
  int64_t zeroBytes = 0;
  std::vector<std::string> routines;
};

struct Stubs {
  /// A module in LLVM's assembly language.
  std::string assembly;
  std::vector<std::string> exported;
};

/// Returns the functions that the header declares. Each hands its arguments on
/// to Standalone/Api.cpp.
Stubs stubsOf(const Interface &interface, const Symbols &symbols);

} // namespace statelift::native
