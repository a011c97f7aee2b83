#include "Dialect/Device/Ops.h"

#include "Dialect/TF/ControlFlow.h"

#include "Dialect/Device/Ops.dialect.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/Device/Ops.op.cpp.inc"

namespace statelift::device {
namespace {

constexpr int64_t kMaxReplicas = 1 << 16;

/// Returns the types that `regions` return, each repeated `copies` times.
SmallVector<Type> returnedTypes(MutableArrayRef<Region> regions,
                                unsigned copies) {
  SmallVector<Type> types;
  for (Region &region : regions)
    for (Type type : tf::yieldedBy(region).getTypes())
      types.append(copies, type);
  return types;
}

LogicalResult verifyResults(Operation *op, unsigned copies = 1) {
  if (llvm::equal(returnedTypes(op->getRegions(), copies), op->getResultTypes(),
                  tf::areCompatible))
    return success();
  return op->emitOpError("has results that differ from what it returns");
}

} // namespace

void DeviceDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/Device/Ops.op.cpp.inc"
      >();
}

LogicalResult ClusterOp::verifyRegions() { return verifyResults(*this); }
LogicalResult LaunchOp::verifyRegions() { return verifyResults(*this); }
LogicalResult ParallelExecuteOp::verifyRegions() {
  return verifyResults(*this);
}

LogicalResult ReplicateOp::verifyRegions() {
  size_t replicated = getReplicatedInputs().size();
  if (getN() > kMaxReplicas || replicated % getN() != 0 ||
      replicated / getN() + getPackedInputs().size() !=
          getBody().getNumArguments())
    return emitOpError("needs `n` values for each replicated argument");
  return verifyResults(*this, getN());
}

OperandRange ReplicateOp::valuesOf(BlockArgument argument) {
  size_t index = argument.getArgNumber();
  size_t replicated = getReplicatedInputs().size() / getN();
  if (index < replicated)
    return getReplicatedInputs().slice(index * getN(), getN());
  return getPackedInputs().slice(index - replicated, 1);
}

ParseResult ReplicateOp::parse(OpAsmParser &parser, OperationState &state) {
  struct Group {
    SmallVector<OpAsmParser::Argument> arguments;
    SmallVector<Value> values;
  } replicated, packed;
  auto parseInput = [&]() -> ParseResult {
    SmallVector<OpAsmParser::UnresolvedOperand> values;
    if (parser.parseOperandList(values, AsmParser::Delimiter::OptionalSquare))
      return failure();
    Group &group = values.empty() ? packed : replicated;
    OpAsmParser::Argument &argument = group.arguments.emplace_back();
    return failure(
        (values.empty() && parser.parseOperand(values.emplace_back())) ||
        parser.parseKeyword("as") ||
        parser.parseArgument(argument, /*allowType=*/true) ||
        parser.resolveOperands(values, argument.type, group.values));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalParen,
                                     parseInput) ||
      parser.parseOptionalAttrDict(state.attributes))
    return failure();

  auto n = dyn_cast_or_null<IntegerAttr>(state.attributes.get("n"));
  if (!n || !n.getValue().ult(kMaxReplicas + 1))
    return parser.emitError(parser.getNameLoc(), "needs a replica count `n`");
  state.addOperands(replicated.values);
  state.addOperands(packed.values);
  state.getOrAddProperties<Properties>().setOperandSegmentSizes(
      {static_cast<int32_t>(replicated.values.size()),
       static_cast<int32_t>(packed.values.size())});

  Region *body = state.addRegion();
  llvm::append_range(replicated.arguments, packed.arguments);
  if (parser.parseRegion(*body, replicated.arguments))
    return failure();
  ensureTerminator(*body, parser.getBuilder(), state.location);
  if (body->hasOneBlock())
    state.addTypes(returnedTypes(*body, n.getValue().getZExtValue()));
  return success();
}

void ReplicateOp::print(OpAsmPrinter &printer) {
  if (getNumOperands() != 0) {
    size_t replicated = getReplicatedInputs().size() / getN();
    printer << '(';
    llvm::interleaveComma(
        getBody().getArguments(), printer, [&](auto argument) {
          if (argument.getArgNumber() < replicated)
            printer << '[' << valuesOf(argument) << ']';
          else
            printer << valuesOf(argument);
          printer << " as " << argument << ": " << argument.getType();
        });
    printer << ')';
  }
  printer.printOptionalAttrDict((*this)->getAttrs(), {"operandSegmentSizes"});
  printer << ' ';
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

} // namespace statelift::device
