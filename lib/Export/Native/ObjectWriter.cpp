#include "Export/Native/ObjectWriter.h"

namespace statelift::native {
namespace {

using namespace llvm::ELF;
using llvm::StringRef;

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kTableAlignment = 8;

/// Returns the section that a linker would put a section of this name in.
StringRef kindOfSection(StringRef name) {
  for (StringRef kind : {".text", ".rodata", ".data.rel.ro", ".data", ".bss",
                         ".tdata", ".tbss", ".gcc_except_table"})
    if (name.starts_with(text(kind, ".")) || name == kind)
      return kind;
  return name;
}

template <typename T>
StringRef bytesOf(const std::vector<T> &table) {
  return {reinterpret_cast<const char *>(table.data()),
          table.size() * sizeof(T)};
}

} // namespace

auto ObjectWriter::append(StringRef name, uint32_t type, uint64_t flags,
                          uint64_t alignment, StringRef bytes, uint64_t size)
    -> Place {
  Section &section = sections[name.str()];
  Elf::Shdr &header = section.header;
  header.sh_type = type;
  header.sh_flags = flags;
  alignment = std::max<uint64_t>(alignment, 1);
  header.sh_addralign = std::max<uint64_t>(header.sh_addralign, alignment);
  uint64_t offset = llvm::alignTo(header.sh_size, alignment);
  header.sh_size = offset + size;
  section.parts.emplace_back(offset, bytes);
  return {&section, offset};
}

auto ObjectWriter::add(StringRef name, const Elf::Shdr &header, StringRef bytes)
    -> Place {
  // Groups are gone, and strings among other data can no longer be merged.
  constexpr uint64_t kKept = SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS;
  return append(kindOfSection(name), header.sh_type, header.sh_flags & kKept,
                header.sh_addralign, bytes, header.sh_size);
}

auto ObjectWriter::addData(StringRef bytes) -> Place {
  return append(".rodata.model", SHT_PROGBITS, SHF_ALLOC, kCacheLine, bytes,
                bytes.size());
}

auto ObjectWriter::addFrame(StringRef bytes) -> Place {
  Place place = append(".eh_frame", SHT_PROGBITS, SHF_ALLOC, 1,
                       saver.save(bytes), bytes.size());
  place.section->header.sh_addralign = kTableAlignment;
  return place;
}

auto ObjectWriter::addSymbol(StringRef name, unsigned type, Place place,
                             uint64_t size) -> Symbol * {
  Elf::Sym entry{};
  entry.setBindingAndType(STB_LOCAL, type);
  entry.st_value = place.offset;
  entry.st_size = size;
  return &symbols.emplace_back(name, entry, place.section);
}

auto ObjectWriter::addUndefined(StringRef name, const Elf::Sym &like)
    -> Symbol * {
  return &symbols.emplace_back(name, like, nullptr);
}

void ObjectWriter::makeGlobal(Symbol &symbol) {
  symbol.entry.setBinding(STB_GLOBAL);
}

void ObjectWriter::addRelocation(Place place, Elf::Rela like,
                                 const Symbol *target) {
  like.r_offset = place.offset;
  place.section->relocations.emplace_back(like, target);
}

std::string ObjectWriter::write(const Elf::Ehdr &like) {
  // Without this section, a linker would make the stack executable.
  append(".note.GNU-stack", SHT_PROGBITS, 0, 1, "", 0);
  std::vector<Section *> order;
  std::string names(1, '\0');
  auto addName = [&](StringRef name) {
    size_t offset = name.empty() ? 0 : names.size();
    if (!name.empty())
      names.append(name).push_back('\0');
    return offset;
  };
  auto list = [&](StringRef name, Section &section) {
    order.push_back(&section);
    section.index = order.size();
    section.header.sh_name = addName(name);
  };
  auto addTable = [&](const std::string &name, uint32_t type, StringRef bytes,
                      size_t entrySize) -> Section & {
    Section &table =
        *append(name, type, 0, kTableAlignment, saver.save(bytes), bytes.size())
             .section;
    table.header.sh_entsize = entrySize;
    return table;
  };
  std::vector<std::pair<std::string, Section *>> contents;
  for (auto &[name, section] : sections) {
    list(name, section);
    contents.emplace_back(name, &section);
  }

  // The format wants the local symbols first.
  std::vector<Elf::Sym> entries(1);
  size_t numLocal = 0;
  for (bool isLocal : {true, false}) {
    numLocal = entries.size();
    for (Symbol &symbol : symbols) {
      if ((symbol.entry.getBinding() == STB_LOCAL) != isLocal)
        continue;
      symbol.index = entries.size();
      symbol.entry.st_name = addName(symbol.name);
      symbol.entry.st_shndx = symbol.section ? symbol.section->index : 0;
      entries.push_back(symbol.entry);
    }
  }
  Section &symbolTable =
      addTable(".symtab", SHT_SYMTAB, bytesOf(entries), sizeof(Elf::Sym));
  list(".symtab", symbolTable);
  symbolTable.header.sh_info = numLocal;

  for (auto &[name, section] : contents) {
    std::vector<Elf::Rela> relocations;
    for (auto [relocation, target] : section->relocations) {
      relocation.setSymbol(target->index, false);
      relocations.push_back(relocation);
    }
    if (relocations.empty())
      continue;
    Section &table = addTable(".rela" + name, SHT_RELA, bytesOf(relocations),
                              sizeof(Elf::Rela));
    list(".rela" + name, table);
    table.header.sh_flags = SHF_INFO_LINK;
    table.header.sh_link = symbolTable.index;
    table.header.sh_info = section->index;
  }
  // One table has the names of both symbols and sections, its own among them.
  list(".strtab", sections[".strtab"]);
  symbolTable.header.sh_link = addTable(".strtab", SHT_STRTAB, names, 0).index;

  std::vector<Elf::Shdr> headers(1);
  uint64_t end = sizeof(Elf::Ehdr) + (order.size() + 1) * sizeof(Elf::Shdr);
  for (Section *section : order) {
    Elf::Shdr &header = section->header;
    header.sh_offset = end = llvm::alignTo(end, header.sh_addralign);
    end += header.sh_type == SHT_NOBITS ? 0 : uint64_t{header.sh_size};
    headers.push_back(header);
  }
  std::vector<Elf::Ehdr> top{like};
  top[0].e_shoff = sizeof(Elf::Ehdr);
  top[0].e_shnum = headers.size();
  top[0].e_shstrndx = symbolTable.header.sh_link;

  std::string file = text(bytesOf(top), bytesOf(headers));
  file.resize(end);
  for (const Section *section : order)
    for (auto [offset, bytes] : section->parts)
      if (!bytes.empty())
        llvm::copy(bytes, &file[section->header.sh_offset + offset]);
  return file;
}

} // namespace statelift::native
