#include "Export/Native/Interface.h"

#include "Base/Fail.h"
#include "Text/Llvm.h"
#include "Text/Utf8.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

namespace statelift::native {
namespace {

/// File systems allow 255 bytes, and the files' names are longer than this.
constexpr size_t kMaxNameLength = 200;

/// Whether C or C++ has a meaning for the name, or GCC has by default.
bool isReserved(llvm::StringRef name) {
  constexpr llvm::StringLiteral kWords =
      " alignas alignof and and_eq asm auto bitand bitor bool break case catch"
      " char class co_await co_return co_yield compl concept const const_cast"
      " consteval constexpr constinit continue decltype default delete do"
      " double dynamic_cast else enum explicit export extern false float for"
      " friend goto if inline int linux long main mutable namespace new"
      " noexcept not not_eq NULL nullptr offsetof operator or or_eq private"
      " protected public register reinterpret_cast requires restrict return"
      " short signed sizeof static static_assert static_cast std stdbool stddef"
      " stdint struct switch template this thread_local throw true try typedef"
      " typeid typename typeof union unix unsigned using virtual void volatile"
      " while xor xor_eq ";
  static const llvm::Regex types(
      "^(size|ptrdiff|wchar|char[0-9]+|max_align|u?int.*)_t$");
  return kWords.contains(text(" ", name, " ")) || types.match(name);
}

bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

} // namespace

size_t Function::countOpen(const std::vector<TensorSpec> &arrays) {
  size_t count = 0;
  for (const TensorSpec &array : arrays)
    count += llvm::count(*array.shape, kOpenSize);
  return count;
}

void requireLibraryName(const std::string &name) {
  require(!name.empty() && name.size() <= kMaxNameLength &&
              llvm::isAlpha(name.front()) &&
              llvm::all_of(name, isWordCharacter),
          "a library cannot be named '", escapeNonUtf8(name),
          "'; use a letter, and then up to ", kMaxNameLength - 1,
          " letters, digits and underscores");
  require(!isReserved(name), "a library cannot be named '", name,
          "', which C or C++ reserves; choose another name");
}

std::string Identifiers::add(const std::string &prefix, llvm::StringRef name) {
  std::string stem = prefix + "_";
  for (char c : name)
    if (isWordCharacter(c) || stem.back() != '_')
      stem += isWordCharacter(c) ? c : '_';
  std::string identifier = stem;
  for (int copy = 2; isReserved(identifier) || !taken.insert(identifier).second;
       ++copy)
    identifier = text(stem, "_", copy);
  return identifier;
}

void nameFunctions(Interface &interface) {
  Identifiers symbols;
  for (const char *common :
       {"create", "destroy", "error", "set", "get", "set_threads"})
    symbols.add(interface.name, common);
  // A signature that is an identifier as it stands has the first claim to it.
  for (bool isExact : {true, false})
    for (Function &function : interface.functions)
      if (llvm::all_of(function.signature, isWordCharacter) == isExact)
        function.symbol = symbols.add(interface.name, function.signature);
  for (Function &function : interface.functions)
    if (Function::countOpen(function.inputs) != 0)
      function.sizesSymbol = symbols.add(function.symbol, "sizes");
}

} // namespace statelift::native
