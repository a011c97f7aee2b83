include "mlir/IR/AttrTypeBase.td"

def TFType_Dialect : Dialect {
  let name = "tf_type";
  let summary = "TensorFlow's element types and attributes";
  let cppNamespace = "::statelift::tf";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class TF_Type<string name, string keyword> : TypeDef<TFType_Dialect, name> {
  let mnemonic = keyword;
}

class TF_TypeWithSubtypes<string name, string keyword> : TF_Type<name, keyword> {
  let parameters = (ins OptionalArrayRefParameter<"::mlir::TensorType">:$subtypes);
  let assemblyFormat = "(`<` $subtypes^ `>`)?";
}

def TF_StringType : TF_Type<"String", "string">;

def TF_ResourceType : TF_TypeWithSubtypes<"Resource", "resource"> {
  let summary = "a handle to state, with the type of what it holds, if known";
}

def TF_VariantType : TF_TypeWithSubtypes<"Variant", "variant"> {
  let summary = "an opaque value, such as a tensor list";
}

def TF_ShapeAttr : AttrDef<TFType_Dialect, "Shape"> {
  let summary = "a shape that may be partly unknown: `<2x?>`, or `<*>`";
  let mnemonic = "shape";
  let parameters = (ins ArrayRefParameter<"int64_t">:$sizes, "bool":$ranked);
  let hasCustomAssemblyFormat = 1;
}
