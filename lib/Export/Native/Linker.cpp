#include "Export/Native/Linker.h"

#include "Export/Native/ObjectWriter.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Demangle/Demangle.h"

#include <deque>
#include <map>

namespace statelift::native {
namespace {

using namespace llvm::ELF;
using llvm::ArrayRef;
using llvm::StringRef;
using llvm::support::endian::read32le;

/// An entry of .eh_frame: a description of how to unwind one function, or the
/// part that several of those have in common.
struct FrameRecord {
  StringRef bytes;
  uint64_t offset;
  std::vector<Elf::Rela> relocations;
  /// Null for a common part itself.
  FrameRecord *common = nullptr;
  std::optional<uint64_t> placed;
};

/// A record starts with its length, and then its distance from its common part.
constexpr size_t kDistanceField = 4, kFunctionField = 8;

struct Object;

struct Section {
  Object *object;
  const Elf::Shdr *header;
  StringRef name;
  ArrayRef<Elf::Rela> relocations;
  std::vector<uint32_t> symbols;
  std::vector<FrameRecord *> frames;
  bool isLive = false, isLeftOut = false;
  ObjectWriter::Place place;
};

struct Object {
  explicit Object(StringRef bytes)
      : file(checked(llvm::object::ELFFile<Elf>::create(bytes))) {
    auto headers = checked(file.sections());
    for (const Elf::Shdr &header : headers)
      sections.push_back({this, &header, checked(file.getSectionName(header))});
    for (const Elf::Shdr &header : headers) {
      if (header.sh_type == SHT_RELA)
        sections[header.sh_info].relocations = checked(file.relas(header));
      if (header.sh_type != SHT_SYMTAB)
        continue;
      symbols = checked(file.symbols(&header));
      names = checked(file.getStringTableForSymtab(header));
    }
    for (uint32_t index = 0; index < symbols.size(); ++index)
      if (Section *section = sectionOf(index))
        section->symbols.push_back(index);
    for (const Section &section : sections)
      if (section.name == ".eh_frame")
        readFrames(section);
    written.resize(symbols.size());
  }

  /// Returns null for a symbol that is not defined here.
  Section *sectionOf(uint32_t symbol) {
    unsigned index = symbols[symbol].st_shndx;
    return index != SHN_UNDEF && index < SHN_LORESERVE ? &sections[index]
                                                       : nullptr;
  }
  StringRef nameOf(uint32_t symbol) const {
    return checked(symbols[symbol].getName(names));
  }
  StringRef contentsOf(const Section &section) const {
    return llvm::toStringRef(checked(file.getSectionContents(*section.header)));
  }

  void readFrames(const Section &section) {
    StringRef all = contentsOf(section);
    for (uint64_t offset = 0, size = 0; offset < all.size(); offset += size) {
      size = kDistanceField + read32le(all.data() + offset);
      FrameRecord &record = frames[offset] = {all.substr(offset, size), offset};
      if (uint32_t distance = read32le(all.data() + offset + kDistanceField))
        record.common = &frames.at(offset + kDistanceField - distance);
    }
    for (const Elf::Rela &relocation : section.relocations) {
      FrameRecord &record =
          std::prev(frames.upper_bound(relocation.r_offset))->second;
      record.relocations.push_back(relocation);
      if (record.common &&
          relocation.r_offset == record.offset + kFunctionField)
        sectionOf(relocation.getSymbol(false))->frames.push_back(&record);
    }
  }

  llvm::object::ELFFile<Elf> file;
  std::vector<Section> sections;
  ArrayRef<Elf::Sym> symbols;
  StringRef names;
  std::map<uint64_t, FrameRecord> frames;
  bool isUsed = false;
  /// Each symbol in the result, once it is there.
  std::vector<ObjectWriter::Symbol *> written;
};

struct Reference {
  Section *section() const { return object->sectionOf(index); }
  const Elf::Sym &symbol() const { return object->symbols[index]; }

  Object *object = nullptr;
  uint32_t index = 0;
};

bool matches(StringRef name, StringRef pattern) {
  auto [first, second] = pattern.split('*');
  size_t found = name.find(first);
  return found != StringRef::npos && name.substr(found).contains(second);
}

class Linker {
public:
  explicit Linker(const LinkJob &job) : job(job) {}

  std::string run() {
    for (StringRef bytes : job.objects)
      define(objects.emplace_back(bytes));
    standIn = definitionOf(job.standIn);
    for (const std::string &name : job.exported)
      keep(definitionOf(name).section());
    while (!pending.empty())
      follow(*pending.pop_back_val());

    forLiveSections([&](Section &section) { place(section); });
    for (const auto &[symbol, bytes] : job.data)
      others[symbol] =
          out.addSymbol(symbol, STT_OBJECT, out.addData(bytes), bytes.size());
    for (const std::string &name : job.exported)
      ObjectWriter::makeGlobal(*symbolFor(definitionOf(name)));
    forLiveSections([&](Section &section) {
      relocate(*section.object, section.relocations, section.place, 0);
      for (FrameRecord *record : section.frames)
        placeFrame(*section.object, *record);
    });
    return out.write(objects.front().file.getHeader());
  }

private:
  /// Of several definitions, as an inline function has, the first is taken.
  void define(Object &object) {
    for (auto [index, symbol] : llvm::enumerate(object.symbols))
      if (symbol.getBinding() != STB_LOCAL && object.sectionOf(index))
        definitions.try_emplace(
            object.nameOf(index),
            Reference{&object, static_cast<uint32_t>(index)});
  }

  Reference definitionOf(StringRef name) const {
    require(definitions.contains(name), ErrorKind::DamagedFile,
            "the runtime lacks '", name, "'; install statelift again");
    return definitions.lookup(name);
  }

  Reference resolve(Object &object, const Elf::Rela &relocation) {
    Reference target{&object, relocation.getSymbol(false)};
    if (target.symbol().getBinding() != STB_LOCAL)
      if (auto found = definitions.find(object.nameOf(target.index));
          found != definitions.end())
        target = found->second;
    Section *section = target.section();
    if (section && !section->isLive && !section->isLeftOut)
      section->isLeftOut = isLeftOut(*section);
    return section && section->isLeftOut ? standIn : target;
  }

  bool isLeftOut(const Section &section) const {
    // Such a section holds one function, and nothing else.
    StringRef function = section.name;
    if (!function.consume_front(".text."))
      return false;
    std::string name = llvm::demangle(function);
    return llvm::any_of(
        job.leftOut, [&](StringRef pattern) { return matches(name, pattern); });
  }

  void keep(Section *section) {
    if (section && !std::exchange(section->isLive, true))
      pending.push_back(section);
  }

  void follow(Section &section) {
    Object &object = *section.object;
    auto keepTargets = [&](ArrayRef<Elf::Rela> relocations) {
      for (const Elf::Rela &relocation : relocations)
        keep(resolve(object, relocation).section());
    };
    keepTargets(section.relocations);
    for (const FrameRecord *record : section.frames) {
      keepTargets(record->relocations);
      keepTargets(record->common->relocations);
    }
    if (!std::exchange(object.isUsed, true))
      for (Section &other : object.sections)
        if (other.header->sh_type == SHT_INIT_ARRAY)
          keep(&other);
  }

  void forLiveSections(llvm::function_ref<void(Section &)> visit) {
    for (Object &object : objects)
      for (Section &section : object.sections)
        if (section.isLive)
          visit(section);
  }

  void place(Section &section) {
    Object &object = *section.object;
    bool hasBytes = section.header->sh_type != SHT_NOBITS;
    section.place = out.add(section.name, *section.header,
                            hasBytes ? object.contentsOf(section) : "");
    // The names stay, for profilers and debuggers.
    for (uint32_t index : section.symbols) {
      const Elf::Sym &symbol = object.symbols[index];
      object.written[index] = out.addSymbol(
          object.nameOf(index),
          symbol.getType() == STT_SECTION ? STT_NOTYPE : symbol.getType(),
          {section.place.section, section.place.offset + symbol.st_value},
          symbol.st_size);
    }
  }

  ObjectWriter::Symbol *symbolFor(Reference target) {
    if (target.section())
      return target.object->written[target.index];
    StringRef name = target.object->nameOf(target.index);
    ObjectWriter::Symbol *&known = others[name];
    if (!known)
      known = out.addUndefined(name, target.symbol());
    return known;
  }

  /// `origin` is the offset in the object's section of what is now at `place`.
  void relocate(Object &object, ArrayRef<Elf::Rela> relocations,
                ObjectWriter::Place place, uint64_t origin) {
    for (const Elf::Rela &relocation : relocations)
      ObjectWriter::addRelocation(
          {place.section, place.offset + relocation.r_offset - origin},
          relocation, symbolFor(resolve(object, relocation)));
  }

  void placeFrame(Object &object, FrameRecord &record) {
    if (record.placed)
      return;
    if (record.common)
      placeFrame(object, *record.common);
    std::string bytes = record.bytes.str();
    if (record.common)
      llvm::support::endian::write32le(&bytes[kDistanceField],
                                       frameBytes + kDistanceField -
                                           *record.common->placed);
    record.placed = std::exchange(frameBytes, frameBytes + bytes.size());
    relocate(object, record.relocations, out.addFrame(bytes), record.offset);
  }

  const LinkJob &job;
  std::deque<Object> objects;
  llvm::StringMap<Reference> definitions;
  Reference standIn;
  llvm::SmallVector<Section *> pending;
  ObjectWriter out;
  /// The symbols that no object defines.
  llvm::StringMap<ObjectWriter::Symbol *> others;
  uint64_t frameBytes = 0;
};

} // namespace

std::string link(const LinkJob &job) { return Linker(job).run(); }

} // namespace statelift::native
