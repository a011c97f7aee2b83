#include "Dialect/TF/OpTable.h"

#include "Base/ProcessForks.h"
#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringExtras.h"

#include <mutex>

namespace statelift::tf {
namespace {

struct Row {
  const char *name;
  bool stateful;
  const char *inputs;
  const char *outputs;
  const char *attributes;
};

constexpr Row kRows[] = {
#include "Dialect/TF/OpTable.inc"
};

SmallVector<StringRef> items(StringRef list) {
  SmallVector<StringRef> result;
  list.split(result, "; ", /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  return result;
}

/// Reads `name: type` or `name: type * count`, where `$` marks an attribute.
Port parsePort(StringRef source) {
  auto [name, rest] = source.split(": ");
  auto [type, count] = rest.split(" * $");
  bool typeIsAttribute = type.consume_front("$");
  return {name, type, count, typeIsAttribute};
}

OpSignature parseRow(const Row &row) {
  return {llvm::map_to_vector(items(row.inputs), parsePort),
          llvm::map_to_vector(items(row.outputs), parsePort),
          llvm::map_to_vector(items(row.attributes),
                              [](StringRef item) { return item.split(" = "); }),
          row.stateful};
}

} // namespace

Attribute OpSignature::defaultOf(MLIRContext *context,
                                 StringRef attribute) const {
  for (auto [name, value] : attributes)
    if (name == attribute && !value.empty())
      return parseAttribute(value, context);
  return {};
}

const OpSignature *lookupOp(StringRef name) {
  // A model uses few of the rows, so each is parsed when first asked for.
  ForkBarrier barrier;
  static std::mutex mutex;
  static StringMap<OpSignature> parsed;
  std::scoped_lock lock(mutex);
  if (auto found = parsed.find(name); found != parsed.end())
    return &found->second;
  const Row *row = llvm::partition_point(
      kRows, [&](const Row &row) { return row.name < name; });
  if (row == std::end(kRows) || row->name != name)
    return nullptr;
  return &(parsed[name] = parseRow(*row));
}

bool drawsFromOwnStream(StringRef name) {
  return llvm::is_contained<StringRef>({"Multinomial", "RandomShuffle",
                                        "RandomStandardNormal", "RandomUniform",
                                        "RandomUniformInt", "TruncatedNormal"},
                                       name);
}

} // namespace statelift::tf
