#include "Transforms/Merge/OutputAliases.h"

#include "Dialect/Statelift/Ops.h"

namespace statelift {

void markAliases(func::FuncOp function, ArrayRef<MergedVariable> variables) {
  // All at once, since setting one argument's attributes copies everyone's.
  Builder builder(function.getContext());
  SmallVector<DictionaryAttr> all;
  function.getAllArgAttrs(all);
  for (const MergedVariable &variable : variables) {
    if (!variable.assign || variable.operand >= all.size())
      continue;
    NamedAttrList attributes(all[variable.operand]);
    attributes.set(kAliasingOutput, builder.getI64IntegerAttr(variable.result));
    if (!variable.read)
      attributes.set(kWriteOnly, builder.getUnitAttr());
    all[variable.operand] = attributes.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(all);
}

} // namespace statelift
