// A library as its user sees it: the C functions, and their names.
#pragma once

#include "statelift/Specs.h"
#include "llvm/ADT/StringSet.h"

namespace statelift::native {

struct Function {
  /// Returns how many sizes of `arrays` are open.
  static size_t countOpen(const std::vector<TensorSpec> &arrays);

  std::string signature;
  std::string symbol;
  /// The function that gives the outputs' sizes. It is empty if no size of an
  /// input is open.
  std::string sizesSymbol;
  std::vector<TensorSpec> inputs, outputs;
  /// The open sizes must meet all the conditions of one of these lists.
  std::vector<std::vector<std::string>> conditions;
};

struct Interface {
  std::string name;
  std::vector<Function> functions;
  /// One for each key.
  std::vector<TensorSpec> variables;
};

/// Throws Error unless `name` can be the name of a type in C and in C++.
void requireLibraryName(const std::string &name);

/// Makes distinct C identifiers out of any names.
class Identifiers {
public:
  /// `prefix` must be an identifier.
  std::string add(const std::string &prefix, llvm::StringRef name);

private:
  llvm::StringSet<> taken;
};

/// Gives the functions their symbols.
void nameFunctions(Interface &interface);

} // namespace statelift::native
