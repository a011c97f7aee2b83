#include "Engine/Plan/Recipe.h"

namespace statelift::engine {

std::string RecipeWriter::write(library::DeriveOp derive,
                                ArrayRef<Value> sources) {
  recipe = "derive from ";
  numberOf.clear();
  define(sources);
  append(derive.getBody());
  return std::move(recipe);
}

template <typename Uniqued>
void RecipeWriter::appendPrinted(Uniqued item) {
  auto [entry, isNew] = printed.try_emplace(item.getAsOpaquePointer());
  if (isNew)
    entry->second = text(item);
  recipe += entry->second;
}

void RecipeWriter::define(ValueRange values) {
  for (Value value : values) {
    numberOf.try_emplace(value, numberOf.size());
    appendPrinted(value.getType());
  }
}

void RecipeWriter::append(Region &region) {
  recipe += '{';
  define(region.getArguments());
  for (Operation &op : region.front()) {
    recipe.append("\n").append(op.getName().getStringRef());
    for (Value operand : op.getOperands())
      recipe += text(" %", numberOf.at(operand));
    appendPrinted(op.getAttrDictionary());
    for (Region &inner : op.getRegions())
      append(inner);
    define(op.getResults());
  }
  recipe += '}';
}

} // namespace statelift::engine
