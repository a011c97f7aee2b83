#include "Transforms/Lifting/LiftedFunctions.h"

#include "Dialect/TF/Ops.h"
#include "Transforms/Lifting/Promoter.h"

namespace statelift {

func::FuncOp LiftedFunctions::get(func::FuncOp function,
                                  const Arguments &arguments, Role role,
                                  bool inPlace) {
  func::FuncOp &result = lifted[{function, role, arguments}];
  if (!result) {
    result = inPlace && calls.numUses(function) == 1
                 ? calls.renew(function)
                 : calls.clone(function, "_resource_lifted");
    calls.retain(result);
    rewrite(result, arguments, role);
  }
  return result;
}

void LiftedFunctions::rewrite(func::FuncOp function, const Arguments &arguments,
                              Role role) {
  Block &block = function.front();
  SmallVector<Value> originals(block.getArguments());
  Promoter promoter(block, *this);
  // The new arguments are added after the old ones, which are erased last.
  SmallVector<Value> replacements;
  SmallVector<DictionaryAttr> attributes;
  for (auto [index, argument, original] :
       llvm::enumerate(arguments, originals)) {
    Value &replacement = replacements.emplace_back();
    if (argument.isPassed) {
      replacement = block.addArgument(argument.isLifted ? Type(argument.type)
                                                        : original.getType(),
                                      original.getLoc());
      attributes.push_back(argument.isLifted ? nullptr
                                             : function.getArgAttrDict(index));
    }
    if (argument.isLifted)
      promoter.lift(original, argument.type, replacement);
  }
  promoter.run();

  Operation &terminator = block.back();
  OpBuilder builder(&terminator);
  auto finalValue = [&](size_t index) {
    return tf::castTo(builder, promoter.valueOf(originals[index]),
                      arguments[index].type);
  };
  SmallVector<Value> results;
  for (auto [index, returned] : llvm::enumerate(terminator.getOperands())) {
    if (!tf::isHandle(returned))
      results.push_back(returned);
    else if (role == Role::LoopBody && arguments[index].isPassed)
      results.push_back(arguments[index].isLifted ? finalValue(index)
                                                  : returned);
  }
  for (auto [index, argument] : llvm::enumerate(arguments))
    if (role == Role::Callee && argument.isWritten)
      results.push_back(finalValue(index));
  terminator.setOperands(results);
  eraseUnusedHandles(block);

  for (auto [argument, original, replacement] :
       llvm::zip(arguments, originals, replacements))
    if (!argument.isLifted && argument.isPassed)
      original.replaceAllUsesWith(replacement);
  block.eraseArguments(0, originals.size());
  function.setFunctionType(builder.getFunctionType(
      block.getArgumentTypes(), terminator.getOperandTypes()));
  function.setAllArgAttrs(attributes);
  function.removeResAttrsAttr();
}

} // namespace statelift
