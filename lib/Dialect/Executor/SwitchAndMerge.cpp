// The syntax of Switch, _SwitchN and Merge. Each is followed by the one type of
// its data or, where its values differ in type, by a function type.

#include "Dialect/Executor/Ops.h"

namespace statelift::executor {
namespace {

using Operands = SmallVector<OpAsmParser::UnresolvedOperand>;
/// Returns the operand and result types that the short form, with its one type,
/// stands for.
using Expand = function_ref<FunctionType(Type data)>;

Type scalar(Builder builder, unsigned bits) {
  return RankedTensorType::get({}, builder.getIntegerType(bits));
}

FunctionType switchType(Type data, unsigned selectorBits, size_t operands,
                        size_t outputs) {
  Builder builder(data.getContext());
  SmallVector<Type> inputs{data, scalar(builder, selectorBits)};
  inputs.resize(std::max<size_t>(operands, 2), builder.getType<ControlType>());
  SmallVector<Type> results(outputs, data);
  results.push_back(builder.getType<ControlType>());
  return builder.getFunctionType(inputs, results);
}

/// In the short form of a Merge, two operands are data.
FunctionType mergeType(Type data, size_t operands) {
  Builder builder(data.getContext());
  Type control = builder.getType<ControlType>();
  SmallVector<Type> inputs(2, data);
  inputs.resize(operands, control);
  return builder.getFunctionType(inputs, {data, scalar(builder, 32), control});
}

ParseResult parseTypes(OpAsmParser &parser, OperationState &state,
                       const Operands &operands, Expand expand) {
  Type written;
  if (parser.parseColonType(written))
    return failure();
  auto type = dyn_cast<FunctionType>(written);
  if (!type)
    type = expand(written);
  state.addTypes(type.getResults());
  return failure(parser.resolveOperands(operands, type.getInputs(),
                                        parser.getNameLoc(), state.operands) ||
                 parser.parseOptionalAttrDict(state.attributes));
}

void printTypes(OpAsmPrinter &printer, Operation *op, FunctionType expanded) {
  auto type = FunctionType::get(op->getContext(), op->getOperandTypes(),
                                op->getResultTypes());
  printer << " : " << (type == expanded ? type.getResult(0) : type);
  printer.printOptionalAttrDict(op->getAttrs());
}

} // namespace

ParseResult SwitchOp::parse(OpAsmParser &parser, OperationState &state) {
  Operands operands;
  return failure(parser.parseOperandList(operands) ||
                 parseTypes(parser, state, operands, [&](Type data) {
                   return switchType(data, 1, operands.size(), 2);
                 }));
}

void SwitchOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getOperands();
  printTypes(printer, *this,
             switchType(getData().getType(), 1, getNumOperands(), 2));
}

ParseResult SwitchNOp::parse(OpAsmParser &parser, OperationState &state) {
  Operands operands;
  uint16_t outputs = 0;
  return failure(
      parser.parseOperandList(operands, 2) || parser.parseKeyword("of") ||
      parser.parseInteger(outputs) ||
      parser.parseOperandList(operands, AsmParser::Delimiter::OptionalParen) ||
      parseTypes(parser, state, operands, [&](Type data) {
        return switchType(data, 32, operands.size(), outputs);
      }));
}

void SwitchNOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getData() << ", " << getIndex() << " of "
          << getOutputs().size();
  if (!getControlInputs().empty())
    printer << " (" << getControlInputs() << ')';
  printTypes(printer, *this,
             switchType(getData().getType(), 32, getNumOperands(),
                        getOutputs().size()));
}

ParseResult MergeOp::parse(OpAsmParser &parser, OperationState &state) {
  Operands operands;
  return failure(parser.parseOperandList(operands) ||
                 parseTypes(parser, state, operands, [&](Type data) {
                   return mergeType(data, operands.size());
                 }));
}

void MergeOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getOperands();
  printTypes(printer, *this,
             mergeType(getOutput().getType(), getNumOperands()));
}

} // namespace statelift::executor
