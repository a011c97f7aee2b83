#ifndef STATELIFT_IR_SIZES_TD
#define STATELIFT_IR_SIZES_TD

include "mlir/IR/CommonAttrConstraints.td"

// An array of integers, any of which may be an open size. Sizes/Size.h describes those.
def SizesAttr : Attr<DenseI64ArrayAttr.predicate, DenseI64ArrayAttr.summary> {
  let storageType = "::mlir::DenseI64ArrayAttr";
  let returnType = "::statelift::Sizes";
  let convertFromStorage = "::statelift::decodeSizes($_self.asArrayRef())";
  let constBuilderCall = "$_builder.getDenseI64ArrayAttr(::statelift::encodeSizes($0))";
}

#endif
