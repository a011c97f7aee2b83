// What flows along an edge of a host graph.
#pragma once

#include "Text/Llvm.h"
#include "statelift/Tensor.h"

namespace statelift {

struct LocalVariable;
class Table;
struct Variable;

/// A list or an optional.
struct Variant {
  virtual ~Variant() = default;
};

/// A value that passes along an edge of a host graph. A control edge carries
/// std::monostate. The elements of a tensor are shared, and never changed. A
/// handle refers to a variable of the model, to a local one, or to a table.
using Datum =
    std::variant<std::monostate, Tensor, const Variable *,
                 std::shared_ptr<LocalVariable>, std::shared_ptr<Table>,
                 std::shared_ptr<const Variant>>;
using Data = SmallVector<Datum, 2>;

} // namespace statelift
