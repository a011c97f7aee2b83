#include "Dialect/Executor/Ops.h"

#include "Dialect/TF/ControlFlow.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Dialect/Executor/Ops.dialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Executor/Ops.typedef.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/Executor/Ops.op.cpp.inc"

namespace statelift::executor {

void ExecutorDialect::initialize() {
  addTypes<ControlType, TokenType>();
  addOperations<
#define GET_OP_LIST
#include "Dialect/Executor/Ops.op.cpp.inc"
      >();
}

FetchOp GraphOp::getFetch() { return cast<FetchOp>(getBody().front().back()); }

LogicalResult GraphOp::verifyRegions() {
  for (Operation &node : getBody().front())
    if (node.getDialect() != (*this)->getDialect() || isa<GraphOp>(node))
      return node.emitOpError("must be in an island to be in a graph");
  OperandRange fetched = getFetch().getValues();
  if (!llvm::equal(fetched.take_front(getNumResults()).getTypes(),
                   getResultTypes(), tf::areCompatible) ||
      !llvm::all_of(fetched.drop_front(getNumResults()), isControl))
    return emitOpError("must fetch its results, then only control edges");
  return success();
}

ParseResult GraphOp::parse(OpAsmParser &parser, OperationState &state) {
  Region *body = state.addRegion();
  if (parser.parseRegion(*body))
    return failure();
  ensureTerminator(*body, parser.getBuilder(), state.location);
  for (Value fetched : body->back().back().getOperands())
    if (!isControl(fetched))
      state.addTypes(fetched.getType());
  return parser.parseOptionalAttrDict(state.attributes);
}

void GraphOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printRegion(getBody());
  printer.printOptionalAttrDict((*this)->getAttrs());
}

Operation *IslandOp::getWrapped() {
  Block &block = getBody().front();
  if (block.front().getNextNode() != &block.back() ||
      !llvm::equal(block.front().getResults(), block.back().getOperands()))
    return nullptr;
  return &block.front();
}

LogicalResult IslandOp::verifyRegions() {
  if (!llvm::equal(tf::yieldedBy(getBody()).getTypes(), getOutputs().getTypes(),
                   tf::areCompatible))
    return emitOpError("has results that differ from what it yields");
  return success();
}

ParseResult IslandOp::parse(OpAsmParser &parser, OperationState &state) {
  Type control = ControlType::get(parser.getContext());
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  if (parser.parseOperandList(inputs, AsmParser::Delimiter::OptionalParen) ||
      parser.resolveOperands(inputs, control, state.operands))
    return failure();

  Region *body = state.addRegion();
  if (succeeded(parser.parseOptionalKeyword("wraps"))) {
    Block &block = body->emplaceBlock();
    Operation *op = parser.parseGenericOperation(&block, block.begin());
    if (!op)
      return failure();
    state.location = op->getLoc();
    OpBuilder builder(parser.getContext());
    builder.setInsertionPointToEnd(&block);
    YieldOp::create(builder, op->getLoc(), op->getResults());
  } else if (parser.parseRegion(*body)) {
    return failure();
  }
  ensureTerminator(*body, parser.getBuilder(), state.location);
  state.addTypes(body->back().back().getOperandTypes());
  state.addTypes(control);
  return parser.parseOptionalAttrDict(state.attributes);
}

void IslandOp::print(OpAsmPrinter &printer) {
  if (!getControlInputs().empty())
    printer << '(' << getControlInputs() << ')';
  // The short form has one location for the island, the op and the yield.
  Operation *op = getWrapped();
  if (op && (*this)->getAttrs().empty() && op->getLoc() == getLoc() &&
      op->getNextNode()->getLoc() == getLoc()) {
    printer << " wraps ";
    printer.printGenericOp(op);
    return;
  }
  printer << ' ';
  printer.printRegion(getBody());
  printer.printOptionalAttrDict((*this)->getAttrs());
}

IslandOp wrapInIsland(OpBuilder &builder, Operation *op,
                      ValueRange controlInputs) {
  auto island = IslandOp::create(builder, op->getLoc(), op->getResultTypes(),
                                 builder.getType<ControlType>(), controlInputs);
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&island.getBody());
  op->moveBefore(YieldOp::create(builder, op->getLoc(), op->getResults()));
  return island;
}

} // namespace statelift::executor
