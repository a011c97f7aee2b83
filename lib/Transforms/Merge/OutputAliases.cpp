#include "Transforms/Merge/OutputAliases.h"

#include "Dialect/Statelift/Ops.h"

namespace statelift {

void markAliases(func::FuncOp function, ArrayRef<MergedVariable> variables) {
  // The attributes are set in one call, since setting those of one argument
  // copies those of all.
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
