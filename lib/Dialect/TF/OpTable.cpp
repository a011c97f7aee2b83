#include "Dialect/TF/OpTable.h"

#include "Base/ProcessForks.h"
#include "Dialect/TF/OpNames.h"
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

const Row *findRow(StringRef name) {
  const Row *row = llvm::partition_point(
      kRows, [&](const Row &row) { return row.name < name; });
  return row != std::end(kRows) && row->name == name ? row : nullptr;
}

} // namespace

bool OpSignature::hasAttribute(StringRef attribute) const {
  return llvm::is_contained(llvm::make_first_range(attributes), attribute);
}

bool OpSignature::takesResources() const {
  return llvm::any_of(inputs, [](const Port &port) {
    return port.type == "!tf_type.resource";
  });
}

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
  const Row *row = findRow(name);
  return row ? &(parsed[name] = parseRow(*row)) : nullptr;
}

std::vector<StringRef> namesOfAllOps() {
  std::vector<StringRef> names;
  for (const Row &row : kRows)
    names.emplace_back(row.name);
  return names;
}

std::optional<TableKind> tableMadeBy(StringRef name) {
  // The import asks this of every node, so other ops' rows are not parsed.
  const Row *row = findRow(name);
  if (!row || !StringRef(row->outputs).starts_with("table_handle:"))
    return std::nullopt;
  const OpSignature &signature = *lookupOp(name);
  bool isDense = signature.hasAttribute("initial_num_buckets");
  // A static table and a mutable one differ in nothing but their ops' names.
  return TableKind{.isAnonymous = !signature.hasAttribute("shared_name"),
                   .isMutable = name.contains("Mutable"),
                   .isDense = isDense,
                   .holdsVectors =
                       !isDense && signature.hasAttribute("value_shape")};
}

} // namespace statelift::tf
