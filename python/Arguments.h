#pragma once

#include "statelift/Model.h"

#include <nanobind/nanobind.h>

namespace statelift::python {

/// The arguments of a call of a saved function, with each nest taken apart into
/// leaves that are named as the function's inputs are.
class Arguments {
public:
  /// Throws Error.
  Arguments(const Signature &function, const nanobind::args &positional,
            const nanobind::kwargs &keywords);

  /// These are what Signature::chooseTrace takes.
  NamedTensors values;
  std::set<std::string> literals;

private:
  void add(const std::string &name, nanobind::handle value, int depth);
  void addLeaf(const std::string &name, nanobind::handle value);
  /// Returns the items of a nest by their keys, or None if `value` is a leaf.
  nanobind::object itemsOf(const std::string &name,
                           nanobind::handle value) const;

  const Signature &function;
  /// The arrays whose memory the values refer to.
  std::vector<nanobind::object> arrays;
};

} // namespace statelift::python
