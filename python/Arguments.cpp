#include "Arguments.h"

#include "Arrays.h"
#include "Base/Limits.h"
#include "Text.h"

#include <algorithm>

namespace nb = nanobind;

namespace statelift::python {
namespace {

bool isSequence(nb::handle value) {
  return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
}

bool isArray(nb::handle value) {
  return nb::hasattr(value, "__array__") || nb::hasattr(value, "__dlpack__");
}

nb::dict attributesOf(nb::handle value, const std::set<std::string> &names) {
  nb::dict items;
  for (const std::string &name : names)
    if (nb::object key = toStr(name); nb::hasattr(value, key))
      items[key] = value.attr(key);
  return items;
}

} // namespace

Arguments::Arguments(const Signature &function, const nb::args &positional,
                     const nb::kwargs &keywords)
    : function(function) {
  for (size_t position = 0; position < positional.size(); ++position) {
    std::string name = function.nameOfArgument(position);
    if (keywords.contains(toStr(name)))
      throw Error("the input '" + name + "' is given twice");
    add(name, positional[position], 0);
  }
  for (auto [key, value] : keywords)
    add(nb::cast<std::string>(key), value, 0);
}

nb::object Arguments::itemsOf(const std::string &name, nb::handle value) const {
  if (PyDict_Check(value.ptr()))
    return nb::borrow(value);
  if (isSequence(value) && nb::hasattr(value, "_asdict"))
    return value.attr("_asdict")();

  bool isInput = false;
  std::string prefix = name + ".";
  std::set<std::string> keys;
  for (const TensorSpec &input : function.inputs()) {
    isInput |= input.name == name;
    if (size_t start = prefix.size(); input.name.starts_with(prefix))
      keys.insert(
          input.name.substr(start, input.name.find('.', start) - start));
  }
  if (isSequence(value) && nb::len(value) > 0) {
    // A list of numbers is a tensor, unless the function only has it as a nest.
    nb::object first = value[0];
    if (!first.is_none() && (keys.empty() || (isInput && !isArray(first))))
      return nb::none();
    nb::dict items;
    for (nb::handle item : value)
      items[nb::int_(items.size())] = item;
    return items;
  }
  if (keys.empty())
    return nb::none();
  if (nb::hasattr(value, "nested_row_splits"))
    return nb::len(nb::getattr(value, "nested_row_splits")) == 1
               ? attributesOf(value, {"values", "row_splits"})
               : attributesOf(value, {"flat_values", "nested_row_splits"});
  if (isArray(value) || isSequence(value))
    return nb::none();
  // A mapping, or an object such as a tf.SparseTensor.
  nb::dict items;
  if (nb::hasattr(value, "keys"))
    items.update(value);
  else
    items = attributesOf(value, keys);
  return items.empty() ? nb::none() : nb::object(items);
}

void Arguments::add(const std::string &name, nb::handle value, int depth) {
  if (depth > kMaxNesting)
    throw Error("an argument is nested more than " +
                std::to_string(kMaxNesting) + " deep");
  nb::object items = itemsOf(name, value);
  if (items.is_none())
    return addLeaf(name, value);
  if (nb::len(items) == 0)
    return addLeaf(name, nb::list());
  for (auto [key, item] : nb::borrow<nb::dict>(items))
    add(name + "." + nb::cast<std::string>(nb::str(key)), item, depth + 1);
}

void Arguments::addLeaf(const std::string &name, nb::handle value) {
  auto [entry, isNew] = values.try_emplace(name);
  if (!isNew)
    throw Error("the input '" + name + "' is given twice");
  if (value.is_none())
    return;
  // A trace holds a tf.DType as its name.
  nb::object given = nb::hasattr(value, "as_datatype_enum")
                         ? nb::object(value.attr("name"))
                         : nb::borrow(value);
  if (!isArray(given))
    literals.insert(name);
  try {
    arrays.push_back(readArray(given, entry->second));
  } catch (const Error &error) {
    throw Error("the input '" + name + "': " + error.what(), error.kind());
  }
}

} // namespace statelift::python
