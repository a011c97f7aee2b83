// The spelling of values and types in a random program.
#pragma once

#include "Base/Fail.h"
#include "llvm/ADT/StringExtras.h"

#include <map>

namespace statelift::testing {

/// A letter for each type: 'n' is a number, 'h' a handle, 'b' a boolean and 'k'
/// the key of a compiled program. A value's name starts with its type's letter.
using Types = std::string;
using Values = std::vector<std::string>;

constexpr auto kTypeAliases = R"(!n = tensor<i32>
!h = tensor<!tf_type.resource<tensor<i32>>>
!b = tensor<i1>
!k = tensor<3x!tf_type.string>
)";

inline Types typesOf(const Values &values) {
  Types types;
  for (const std::string &value : values)
    types += value[1];
  return types;
}

inline std::string spell(const Types &types) {
  return llvm::join(llvm::map_range(types, [](char t) { return text('!', t); }),
                    ", ");
}

inline std::string list(const Values &values) {
  return llvm::join(values, ", ");
}

inline std::string withTypes(const Values &values) {
  return values.empty() ? ""
                        : text(list(values), " : ", spell(typesOf(values)));
}

inline std::string declare(const Values &arguments,
                           const char *ofHandles = "") {
  Values declarations;
  for (const std::string &name : arguments)
    declarations.push_back(
        text(name, ": !", name[1], name[1] == 'h' ? ofHandles : ""));
  return list(declarations);
}

/// A block being written, with the values that it can use.
struct Scope {
  std::map<char, Values> visible;
  int depth = 0;
  std::string code;

  Scope nested() const { return {visible, depth + 1}; }
  void add(const Values &values) {
    for (const std::string &value : values)
      visible[value[1]].push_back(value);
  }
};

} // namespace statelift::testing
