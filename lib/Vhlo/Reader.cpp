// Reads MLIR's bytecode, in which a portable artifact is written. MLIR's own
// reader allocates and indexes by whatever numbers a file holds, so a damaged
// file can crash it. We take only its definitions of the format.

#include "Base/Limits.h"
#include "Vhlo/Decoder.h"
#include "Vhlo/Versions.h"
#include "mlir/Bytecode/Encoding.h"

namespace statelift::vhlo {
namespace {

using namespace mlir::bytecode;

constexpr StringRef kMagic = "ML\xEFR";
constexpr StringRef kProducer = "StableHLO";
/// No real op or dialect has a longer name, and many entries may share one.
constexpr size_t kMaxNameLength = 64;
constexpr ValueId kUndefined = UINT32_MAX;

class Reader {
public:
  Reader(StringRef artifact, std::deque<std::string> &names)
      : artifact(artifact), names(names) {}

  Block read() {
    readSections();
    readStrings(section(Section::kString));
    readDialects(section(Section::kDialect));
    readOffsets(section(Section::kAttrTypeOffset), section(Section::kAttrType));
    if (sections[Section::kProperties])
      readPropertyTable(section(Section::kProperties));
    Cursor in = section(Section::kIR);
    Scope scope;
    return readBlock(in, scope, 0, 0);
  }

  Decoder decoder;

private:
  /// The values that an op may name, by their index. Each region adds places
  /// for its own, and removes them when it ends.
  using Scope = std::vector<ValueId>;

  void readSections() {
    Cursor in(artifact);
    require(artifact.starts_with(kMagic), ErrorKind::Unsupported,
            "its module is not bytecode; export the model again with JAX 0.4.8 "
            "or later");
    in.take(kMagic.size());
    version = in.number();
    StringRef producer = in.take(in.remaining().find('\0'));
    in.byte();
    require(producer.starts_with(kProducer), ErrorKind::Unsupported,
            "its module is not versioned StableHLO; export the model again "
            "with JAX 0.4.8 or later");
    require(version <= kVersion, ErrorKind::Unsupported,
            "its module has version ", version,
            " of MLIR's bytecode, and statelift reads up to ", int{kVersion},
            "; export the model with an older JAX");
    while (!in.atEnd()) {
      auto [id, contents] = readSection(in);
      entryOf(sections, id) = contents;
    }
  }

  std::pair<uint8_t, Cursor> readSection(Cursor &in) const {
    constexpr uint8_t kIsAligned = 0x80;
    uint8_t id = in.byte();
    uint64_t size = in.number();
    if (id & kIsAligned) {
      uint64_t alignment = in.number();
      requireSound(std::has_single_bit(alignment), "an alignment is wrong");
      uint64_t offset = in.remaining().data() - artifact.data();
      in.take(-offset & (alignment - 1));
    }
    return {id & ~kIsAligned, Cursor(in.take(size))};
  }

  Cursor section(Section::ID id) const {
    requireSound(sections[id].has_value(), "it lacks section ", int{id});
    return *sections[id];
  }

  /// The lengths come last string first, and count a final NUL.
  void readStrings(Cursor in) {
    std::vector<uint64_t> lengths(in.count());
    for (uint64_t &length : llvm::reverse(lengths))
      length = in.number();
    for (uint64_t length : lengths) {
      requireSound(length > 0, "a string lacks its end");
      decoder.strings.push_back(in.take(length).drop_back());
    }
  }

  /// From the version `since` on, a name's index comes with a flag.
  std::pair<StringRef, bool> readName(Cursor &in, BytecodeVersion since) const {
    auto [index, flag] =
        version >= since ? in.flaggedNumber() : std::pair(in.number(), false);
    return {entryOf(decoder.strings, index).take_front(kMaxNameLength), flag};
  }

  void readDialects(Cursor in) {
    for (size_t left = in.count(); left > 0; --left) {
      auto [name, hasVersion] = readName(in, kDialectVersioning);
      dialects.push_back(name);
      if (hasVersion)
        readSection(in);
    }
    if (version >= kElideUnknownBlockArgLocation)
      in.number();
    while (!in.atEnd()) {
      StringRef dialect = entryOf(dialects, in.number());
      for (size_t left = in.count(); left > 0; --left) {
        StringRef name = readName(in, kNativePropertiesEncoding).first;
        std::optional<OpVersion> known =
            dialect == "vhlo" ? findVersion(name) : std::nullopt;
        ops.push_back(
            known
                ? *known
                : OpVersion{names.emplace_back(text(dialect, '.', name)), {}});
      }
    }
  }

  /// The attributes come first, and then the types, in groups of one dialect.
  void readOffsets(Cursor in, Cursor data) {
    decoder.attributes.resize(in.count());
    decoder.types.resize(in.count());
    auto readEntries = [&](std::vector<Encoded> &entries, size_t total) {
      while (entries.size() < total) {
        StringRef dialect = entryOf(dialects, in.number());
        for (size_t left = in.count(); left > 0; --left) {
          auto [size, isBinary] = in.flaggedNumber();
          entries.push_back({isBinary ? dialect : "", data.take(size)});
        }
      }
    };
    readEntries(decoder.encodedAttributes, decoder.attributes.size());
    readEntries(decoder.encodedTypes, decoder.types.size());
  }

  void readPropertyTable(Cursor in) {
    properties.resize(in.count());
    for (Cursor &entry : properties)
      entry = Cursor(in.take(in.number()));
  }

  /// The order of a value's uses changes no result.
  static void skipUseOrders(Cursor &in, size_t numValues) {
    for (size_t left = numValues > 1 ? in.count() : 1; left > 0; --left) {
      if (numValues > 1)
        in.number();
      for (uint64_t uses = in.flaggedNumber().first; uses > 0; --uses)
        in.number();
    }
  }

  /// Numbers the values, and puts them at `place` in the scope, which advances.
  void define(Definitions &values, Scope &scope, size_t &place) {
    values.first = numDefined;
    for (size_t left = values.types.size(); left > 0; --left)
      entryOf(scope, place++) = numDefined++;
  }

  void readArguments(Cursor &in, Definitions &arguments) {
    for (size_t left = in.count(); left > 0; --left) {
      auto [type, hasLocation] = version >= kElideUnknownBlockArgLocation
                                     ? in.flaggedNumber()
                                     : std::pair(in.number(), true);
      arguments.types.push_back(decoder.type(type));
      if (hasLocation)
        in.number();
    }
    if (version >= kUseListOrdering && in.byte())
      skipUseOrders(in, arguments.types.size());
  }

  Block readBlock(Cursor &in, Scope &scope, size_t place, int depth) {
    Block block;
    auto [numOps, hasArguments] = in.flaggedNumber();
    if (hasArguments)
      readArguments(in, block.arguments);
    define(block.arguments, scope, place);
    for (; numOps > 0; --numOps) {
      block.ops.push_back(readOp(in, scope, depth));
      define(block.ops.back().results, scope, place);
    }
    return block;
  }

  Block readRegion(Cursor &in, Scope &scope, int depth) {
    require(depth <= kMaxNesting, ErrorKind::Unsupported,
            "branches and loops are nested beyond the limit of ", kMaxNesting);
    uint64_t numBlocks = in.number();
    if (numBlocks == 0)
      return {};
    requireSound(numBlocks == 1, "a region has several blocks");
    size_t outer = scope.size();
    size_t numValues = in.count();
    numClaimed += numValues;
    requireSound(numClaimed <= std::min<size_t>(artifact.size(), kUndefined),
                 "it has more values than bytes");
    scope.resize(outer + numValues, kUndefined);
    Block block = readBlock(in, scope, outer, depth);
    scope.resize(outer);
    return block;
  }

  std::vector<Block> readRegions(Cursor &in, Scope &scope, int depth) {
    auto [numRegions, isIsolated] = in.flaggedNumber();
    bool hasSection = isIsolated && version >= kLazyLoading;
    Cursor nested = hasSection ? readSection(in).second : Cursor();
    Scope fresh;
    std::vector<Block> regions;
    for (; numRegions > 0; --numRegions)
      regions.push_back(readRegion(hasSection ? nested : in,
                                   isIsolated ? fresh : scope, depth + 1));
    return regions;
  }

  Op readOp(Cursor &in, Scope &scope, int depth) {
    using namespace OpEncodingMask;
    const OpVersion &kind = entryOf(ops, in.number());
    Op op;
    op.name = kind.name;
    uint8_t parts = in.byte();
    if (const auto *name =
            std::get_if<StringRef>(&decoder.attribute(in.number())->value))
      op.scope = *name;
    if (parts & kHasAttrs)
      op.attributes.more =
          std::get_if<Dictionary>(&decoder.attribute(in.number())->value);
    if (parts & kHasProperties) {
      Cursor stored = entryOf(properties, in.number());
      for (StringRef name : kind.properties)
        op.attributes.entries[name] = decoder.attribute(stored.number());
    }
    for (size_t left = parts & kHasResults ? in.count() : 0; left > 0; --left)
      op.results.types.push_back(decoder.type(in.number()));
    for (size_t left = parts & kHasOperands ? in.count() : 0; left > 0;
         --left) {
      op.operands.push_back(entryOf(scope, in.number()));
      requireSound(op.operands.back() != kUndefined,
                   "a value is used before it is defined");
    }
    requireSound(!(parts & kHasSuccessors), "an op jumps to a block");
    if (parts & kHasUseListOrders)
      skipUseOrders(in, op.results.types.size());
    if (parts & kHasInlineRegions)
      op.regions = readRegions(in, scope, depth);
    return op;
  }

  StringRef artifact;
  std::deque<std::string> &names;
  uint64_t version = 0;
  std::array<std::optional<Cursor>, Section::kNumSections> sections;
  std::vector<StringRef> dialects;
  std::vector<OpVersion> ops;
  std::vector<Cursor> properties;
  ValueId numDefined = 0;
  size_t numClaimed = 0;
};

} // namespace

Module::Module(StringRef artifact) {
  Reader reader(artifact, opNames);
  top = reader.read();
  types = std::move(reader.decoder.types);
  attributes = std::move(reader.decoder.attributes);
  requireSound(top.ops.size() == 1 && top.ops[0].regions.size() == 1,
               "it is not one module");
  for (const Op &op : top.ops[0].regions[0].ops)
    if (op.name == "func" && op.regions.size() == 1)
      requireSound(
          functions
              .try_emplace(op.attributes.string("sym_name"), &op.regions[0])
              .second,
          "two functions have one name");
}

} // namespace statelift::vhlo
