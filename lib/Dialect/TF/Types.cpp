#include "Dialect/TF/Types.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Dialect/TF/Types.dialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/TF/Types.typedef.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/TF/Types.attrdef.cpp.inc"

namespace statelift::tf {

void TFTypeDialect::initialize() {
  addTypes<StringType, ResourceType, VariantType>();
  addAttributes<ShapeAttr>();
}

Attribute ShapeAttr::parse(AsmParser &parser, Type) {
  SmallVector<int64_t> sizes;
  if (parser.parseLess())
    return {};
  if (succeeded(parser.parseOptionalGreater()))
    return get(parser.getContext(), sizes, true);
  bool ranked = failed(parser.parseOptionalStar());
  if ((ranked && parser.parseDimensionList(sizes, /*allowDynamic=*/true,
                                           /*withTrailingX=*/false)) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), sizes, ranked);
}

void ShapeAttr::print(AsmPrinter &printer) const {
  printer << (getRanked() ? "<" : "<*");
  printer.printDimensionList(getSizes());
  printer << ">";
}

bool isHandle(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor && isa<ResourceType>(tensor.getElementType());
}

TensorType handleTo(TensorType held) {
  return RankedTensorType::get({}, ResourceType::get(held.getContext(), held));
}

TensorType heldType(Type handle) {
  auto resource = dyn_cast<ResourceType>(getElementTypeOrSelf(handle));
  if (!resource || resource.getSubtypes().size() != 1)
    return {};
  return resource.getSubtypes().front();
}

bool areCompatible(Type a, Type b) {
  if (a == b)
    return true;
  if (!isa<TensorType>(a) || !isa<TensorType>(b) ||
      failed(verifyCompatibleShape(a, b)))
    return false;
  Type first = getElementTypeOrSelf(a);
  Type second = getElementTypeOrSelf(b);
  return first == second || (isa<ResourceType, VariantType>(first) &&
                             first.getTypeID() == second.getTypeID());
}

TensorType refine(TensorType a, TensorType b) {
  if (!a.hasRank() || !b.hasRank())
    return b.hasRank() ? b : a;
  SmallVector<int64_t> sizes;
  for (auto [first, second] : llvm::zip(a.getShape(), b.getShape()))
    sizes.push_back(ShapedType::isDynamic(first) ? second : first);
  return a.clone(sizes);
}

ShapeAttr shapeAttrOf(TensorType type) {
  if (!type.hasRank())
    return ShapeAttr::get(type.getContext(), {}, false);
  return ShapeAttr::get(type.getContext(), type.getShape(), true);
}

TensorType withShape(Type element, ShapeAttr shape) {
  if (!shape.getRanked())
    return UnrankedTensorType::get(element);
  return RankedTensorType::get(shape.getSizes(), element);
}

} // namespace statelift::tf
