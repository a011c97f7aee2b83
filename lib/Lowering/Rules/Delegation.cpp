#include "Lowering/Rules/Delegation.h"

#include "Dialect/TF/Ops.h"
#include "Lowering/Rules/RuleTable.h"
#include "mlir/IR/OwningOpRef.h"

namespace statelift::lowering {

Delegate &Delegate::with(StringRef key, Attribute value) {
  // The rule reports an attribute that a damaged file lacks.
  if (value)
    attributes.emplace_back(key, value);
  return *this;
}

Delegate &Delegate::passing(ArrayRef<StringRef> keys) {
  for (StringRef key : keys)
    with(key, n.attr(key));
  return *this;
}

Exprs Delegate::results(const Exprs &inputs) const {
  // The op only carries its name and its attributes, and is in no block.
  OpBuilder detached(n.emit.builder.getContext());
  mlir::OwningOpRef<Operation *> op =
      tf::create(detached, n.emit.loc, name, {},
                 n.emit.type(inputs.front().dtype(), {}), attributes);
  Node node(*op, {inputs.begin(), inputs.end()}, n.emit, /*widen=*/false);
  Exprs tensors;
  for (const Lowered &result : RuleTable::get().find(name)->lower(node).values)
    tensors.push_back(result.tensor(n.emit));
  return tensors;
}

} // namespace statelift::lowering
