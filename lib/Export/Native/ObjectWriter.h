#pragma once

#include "Base/Fail.h"
#include "Text/Llvm.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/StringSaver.h"

#include <deque>
#include <map>

namespace statelift::native {

using Elf = llvm::object::ELF64LE;

/// Returns what has been read from the runtime's files, or throws Error.
template <typename T>
T checked(llvm::Expected<T> value) {
  if (!value)
    fail(ErrorKind::DamagedFile, "the runtime is damaged (",
         llvm::toString(value.takeError()), "); install statelift again");
  return std::move(*value);
}

/// Builds a relocatable ELF file with one section of each kind. The bytes and
/// names that it is given must outlive it, except those of frames.
class ObjectWriter {
public:
  struct Section;
  struct Place {
    Section *section = nullptr;
    uint64_t offset = 0;
  };
  struct Symbol {
    llvm::StringRef name;
    Elf::Sym entry;
    /// Null if it is undefined.
    Section *section;
    uint32_t index = 0;
  };
  struct Section {
    Elf::Shdr header{};
    std::vector<std::pair<uint64_t, llvm::StringRef>> parts;
    std::vector<std::pair<Elf::Rela, const Symbol *>> relocations;
    uint32_t index = 0;
  };

  /// Appends another file's section to the one of its kind.
  Place add(llvm::StringRef name, const Elf::Shdr &header,
            llvm::StringRef bytes);
  Place addData(llvm::StringRef bytes);
  /// Appends a record to .eh_frame, with no padding.
  Place addFrame(llvm::StringRef bytes);

  /// The symbol is local.
  Symbol *addSymbol(llvm::StringRef name, unsigned type, Place place,
                    uint64_t size);
  Symbol *addUndefined(llvm::StringRef name, const Elf::Sym &like);
  static void makeGlobal(Symbol &symbol);
  static void addRelocation(Place place, Elf::Rela like, const Symbol *target);

  /// Returns the file, which is for the same machine as `like`. It may be
  /// called only once.
  std::string write(const Elf::Ehdr &like);

private:
  Place append(llvm::StringRef section, uint32_t type, uint64_t flags,
               uint64_t alignment, llvm::StringRef bytes, uint64_t size);

  std::map<std::string, Section, std::less<>> sections;
  std::deque<Symbol> symbols;
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver{allocator};
};

} // namespace statelift::native
