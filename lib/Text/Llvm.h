// Brings LLVM's strings and containers into our namespace, and lets `text`
// print all that LLVM's streams can.
#pragma once

#include "Base/Fail.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/raw_ostream.h"

namespace statelift {

using llvm::ArrayRef;
using llvm::function_ref;
using llvm::MapVector;
using llvm::MutableArrayRef;
using llvm::SmallVector;
using llvm::StringMap;
using llvm::StringRef;

template <typename T>
struct Printer {
  static void append(std::string &message, const T &part) {
    llvm::raw_string_ostream os(message);
    os << part;
  }
};

} // namespace statelift
