// The dialect's syntax, and the verifiers of its regions.

#include "Dialect/StableHLO/Ops.h"

#include "Dialect/TF/ControlFlow.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace statelift::hlo {
namespace {

FailureOr<SmallVector<int64_t>> parseDims(AsmParser &parser) {
  SmallVector<int64_t> dims;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parser.parseInteger(dims.emplace_back());
      }))
    return failure();
  return dims;
}

void printDims(AsmPrinter &printer, ArrayRef<int64_t> dims) {
  printer << '[' << dims << ']';
}

ParseResult parseDirection(AsmParser &parser, DirectionAttr &attribute) {
  FailureOr<Direction> direction = FieldParser<Direction>::parse(parser);
  if (failed(direction))
    return failure();
  attribute = DirectionAttr::get(parser.getContext(), *direction);
  return success();
}

void printDirection(AsmPrinter &printer, Operation *, DirectionAttr attribute) {
  printer << ' ' << stringifyDirection(attribute.getValue());
}

/// Reads the one type that operands and result share, or a function type.
template <typename... Types>
ParseResult parseSharedType(AsmParser &parser, Types &...types) {
  Type written;
  if (parser.parseType(written))
    return failure();
  SmallVector<Type> all(sizeof...(types), written);
  if (auto function = dyn_cast<FunctionType>(written)) {
    if (function.getNumInputs() + 1 != all.size() ||
        function.getNumResults() != 1)
      return parser.emitError(parser.getNameLoc(), "has the wrong arity");
    *llvm::copy(function.getInputs(), all.begin()) = function.getResult(0);
  }
  size_t next = 0;
  ((types = all[next++]), ...);
  return success();
}

template <typename... Types>
void printSharedType(OpAsmPrinter &printer, Operation *op, Types... types) {
  if (llvm::all_equal({Type(types)...}))
    printer << op->getResult(0).getType();
  else
    printer.printFunctionalType(op);
}

LogicalResult verifyRegion(Region &region, TypeRange arguments,
                           TypeRange results) {
  if (llvm::equal(region.getArgumentTypes(), arguments) &&
      llvm::equal(tf::yieldedBy(region).getTypes(), results))
    return success();
  return region.getParentOp()->emitOpError()
         << "needs region #" << region.getRegionNumber() << " to have the type "
         << FunctionType::get(region.getContext(), arguments, results);
}

LogicalResult verifyBranches(Operation *op) {
  if (op->getNumRegions() == 0)
    return op->emitOpError("needs at least one branch");
  return success(llvm::all_of(op->getRegions(), [&](Region &branch) {
    return succeeded(verifyRegion(branch, {}, op->getResultTypes()));
  }));
}

/// A combiner takes two scalars for each result, and does arithmetic on them.
LogicalResult verifyCombiner(Operation *op) {
  auto scalars =
      llvm::map_to_vector(op->getResultTypes(), [](Type type) -> Type {
        return RankedTensorType::get({},
                                     cast<TensorType>(type).getElementType());
      });
  Region &body = op->getRegion(0);
  for (Operation &inner : body.front())
    if (!isa<ElementwiseOp, ConstantOp, ReturnOp>(inner) ||
        !llvm::all_of(inner.getOperands(), [&](Value operand) {
          auto type = dyn_cast<RankedTensorType>(operand.getType());
          return type && type.getRank() == 0;
        }))
      return inner.emitOpError("is not arithmetic on scalars");
  SmallVector<Type> arguments(scalars);
  arguments.append(scalars);
  return verifyRegion(body, arguments, scalars);
}

} // namespace
} // namespace statelift::hlo

#include "Dialect/StableHLO/Ops.dialect.cpp.inc"
#include "Dialect/StableHLO/Ops.enum.cpp.inc"
#include "Dialect/StableHLO/Ops.op-interface.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/StableHLO/Ops.attrdef.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/StableHLO/Ops.op.cpp.inc"

namespace statelift::hlo {

void StableHLODialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "Dialect/StableHLO/Ops.attrdef.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "Dialect/StableHLO/Ops.op.cpp.inc"
      >();
}

static std::string convolutionLayout(unsigned spatialRank) {
  std::string spatial;
  for (unsigned d = 0; d < spatialRank; ++d)
    spatial += std::to_string(d) + ", ";
  return "<[b, " + spatial + "f]x[" + spatial + "i, o]->[b, " + spatial + "f]>";
}

void ConvDimensionsAttr::print(AsmPrinter &printer) const {
  printer << convolutionLayout(getSpatialRank());
}

Attribute ConvDimensionsAttr::parse(AsmParser &parser, Type) {
  constexpr unsigned kMaxSpatialRank = 8;
  StringRef written = parser.getCurrentLocation().getPointer();
  for (unsigned rank = 0; rank <= kMaxSpatialRank; ++rank)
    if (written.starts_with(convolutionLayout(rank)))
      return get(parser.getContext(), rank);
  parser.emitError(parser.getNameLoc(), "the layout must be like ")
      << convolutionLayout(2);
  return {};
}

ArrayAttr fullPrecision(MLIRContext *context) {
  Attribute highest = PrecisionAttr::get(context, Precision::HIGHEST);
  return ArrayAttr::get(context, {highest, highest});
}

DenseElementsAttr constantOf(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? dyn_cast<DenseElementsAttr>(constant.getValue()) : nullptr;
}

LogicalResult ScatterOp::verifyRegions() { return verifyCombiner(*this); }
LogicalResult ReduceOp::verifyRegions() { return verifyCombiner(*this); }
LogicalResult ReduceWindowOp::verifyRegions() { return verifyCombiner(*this); }

LogicalResult SortOp::verifyRegions() {
  Block &block = getComparator().front();
  auto less = dyn_cast<CompareOp>(block.front());
  if (!less || less.getComparisonDirection() != Direction::LT ||
      block.getNumArguments() != 2 * getNumOperands() ||
      !llvm::equal(less.getOperands(), block.getArguments().take_front(2)) ||
      !llvm::equal(block.back().getOperands(), less->getResults()))
    return emitOpError("can only compare its first input by LT");
  return success();
}

LogicalResult IfOp::verifyRegions() { return verifyBranches(*this); }
LogicalResult CaseOp::verifyRegions() { return verifyBranches(*this); }

LogicalResult WhileOp::verifyRegions() {
  TypeRange carried = getInput().getTypes();
  if (!llvm::equal(getResultTypes(), carried))
    return emitOpError("needs its results to have the types of its operands");
  Type predicate = RankedTensorType::get({}, IntegerType::get(getContext(), 1));
  return success(succeeded(verifyRegion(getCond(), carried, predicate)) &&
                 succeeded(verifyRegion(getBody(), carried, carried)));
}

ParseResult WhileOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  if (parser.parseAssignmentList(arguments, operands) ||
      parser.parseOptionalColonTypeList(state.types) ||
      parser.resolveOperands(operands, state.types, parser.getNameLoc(),
                             state.operands))
    return failure();
  for (auto [argument, type] : llvm::zip(arguments, state.types))
    argument.type = type;
  return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseKeyword("cond") ||
                 parser.parseRegion(*state.addRegion(), arguments) ||
                 parser.parseKeyword("do") ||
                 parser.parseRegion(*state.addRegion(), arguments));
}

void WhileOp::print(OpAsmPrinter &printer) {
  // The body's argument names serve for the condition too, since both regions
  // number their arguments alike.
  printer << '(';
  llvm::interleaveComma(
      llvm::zip(getBody().getArguments(), getInput()), printer, [&](auto pair) {
        printer << std::get<0>(pair) << " = " << std::get<1>(pair);
      });
  printer << ')';
  if (getNumOperands() != 0)
    printer << " : " << getInput().getTypes();
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  printer.printNewline();
  printer << "cond ";
  printer.printRegion(getCond(), /*printEntryBlockArgs=*/false);
  printer << " do ";
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

} // namespace statelift::hlo
