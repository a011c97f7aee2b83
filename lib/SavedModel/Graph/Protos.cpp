#include "SavedModel/Graph/Protos.h"

#include "Base/Limits.h"
#include "Formats/InputFile.h"
#include "IR/Attributes.h"
#include "SavedModel/Graph/Encoding.h"
#include "Text/Llvm.h"
#include "mlir/IR/Builders.h"
#include "statelift/Specs.h"

namespace statelift {
namespace {

constexpr int kResourceCode = 20;
constexpr int kVariantCode = 21;
/// A reference to a TensorFlow 1 variable has its dtype's number plus this.
constexpr int kReferenceOffset = 100;

/// Fills `tensor` from a list, whose last value repeats if it is short.
template <typename Convert>
void fillFrom(Tensor &tensor, int listed, Convert valueAt) {
  int64_t filled = std::min<int64_t>(std::max(listed, 1), tensor.size());
  for (int64_t i = 0; i < filled; ++i)
    tensor.set(i, listed ? Scalar(valueAt(i)) : Scalar(int64_t{0}));
  // The run of repeats doubles in each step.
  size_t size = sizeOf(tensor.dtype());
  for (int64_t run = 1; filled < tensor.size(); filled += run, run *= 2)
    std::memcpy(tensor.data() + filled * size,
                tensor.data() + (filled - run) * size,
                std::min(run, tensor.size() - filled) * size);
}

template <typename Wide, typename List>
void fillNumbers(Tensor &tensor, const List &list) {
  fillFrom(tensor, list.size(), [&](int i) { return Wide(list[i]); });
}

template <typename List>
void fillComplex(Tensor &tensor, const List &parts) {
  fillFrom(tensor, parts.size() / 2, [&](int i) {
    return std::complex<double>(parts[2 * i], parts[2 * i + 1]);
  });
}

void fillFromLists(Tensor &tensor, const proto::Tensor &from) {
  switch (tensor.dtype()) {
  case DType::Bool:
    return fillNumbers<uint64_t>(tensor, from.bool_val());
  case DType::Int64:
    return fillNumbers<int64_t>(tensor, from.int64_val());
  case DType::UInt32:
    return fillNumbers<uint64_t>(tensor, from.uint32_val());
  case DType::UInt64:
    return fillNumbers<uint64_t>(tensor, from.uint64_val());
  case DType::Float16:
  case DType::BFloat16: {
    Tensor bits(DType::UInt16, tensor.shape(), tensor.data());
    return fillNumbers<int64_t>(bits, from.half_val());
  }
  case DType::Float32:
    return fillNumbers<double>(tensor, from.float_val());
  case DType::Float64:
    return fillNumbers<double>(tensor, from.double_val());
  case DType::Complex64:
    return fillComplex(tensor, from.scomplex_val());
  case DType::Complex128:
    return fillComplex(tensor, from.dcomplex_val());
  case DType::String:
    for (int i = 0; i < tensor.size() && from.string_val_size(); ++i)
      tensor.strings()[i] =
          from.string_val(std::min(i, from.string_val_size() - 1));
    return;
  default:
    return fillNumbers<int64_t>(tensor, from.int_val());
  }
}

/// Returns how many elements the message lists explicitly.
int64_t numListed(const proto::Tensor &from) {
  return std::max({from.float_val_size(), from.double_val_size(),
                   from.int_val_size(), from.string_val_size(),
                   from.scomplex_val_size() / 2, from.int64_val_size(),
                   from.bool_val_size(), from.dcomplex_val_size() / 2,
                   from.half_val_size(), from.uint32_val_size(),
                   from.uint64_val_size()});
}

/// Whether one number stands for every element. Such a constant is imported
/// without being expanded.
bool isSplat(const proto::Tensor &from) {
  return from.tensor_content().empty() && numListed(from) <= 1 &&
         findTFDType(from.dtype()) != DType::String;
}

/// Returns the memory needed to pad a short list by repeating its last value.
uint64_t repeatedBytes(const proto::Tensor &from) {
  std::optional<DType> dtype = findTFDType(from.dtype());
  if (!dtype || !from.tensor_content().empty())
    return 0;
  uint64_t count = 1;
  for (const proto::TensorShape::Dim &dim : from.tensor_shape().dim())
    count = llvm::SaturatingMultiply<uint64_t>(count, dim.size());
  return llvm::SaturatingMultiply<uint64_t>(
      count - std::min<uint64_t>(count, numListed(from)),
      sizeOf(*dtype) +
          (from.string_val().empty() ? 0 : from.string_val().rbegin()->size()));
}

Shape shapeOfConstant(const proto::Tensor &from) {
  Shape shape = importStaticShape(from.tensor_shape());
  require(numElements(shape) * sizeOf(importDType(from.dtype())) <=
                  kMaxConstantBytes &&
              repeatedBytes(from) <= kMaxConstantBytes,
          ErrorKind::Unsupported, "a constant of shape ", shape,
          " is beyond the limit of ", kMaxConstantBytes,
          " bytes; make it a variable");
  return shape;
}

/// Decodes the lengths of all the strings, and then their bytes. Returns a null
/// tensor if they do not match the shape.
Tensor unpackStrings(StringRef bytes, const Shape &shape) {
  if (std::cmp_greater(numElements(shape), bytes.size()))
    return {};
  Tensor strings(DType::String, shape);
  std::vector<uint64_t> lengths(strings.size());
  for (uint64_t &length : lengths)
    length = consumeVarint(bytes).value_or(UINT64_MAX);
  return consumeStrings(bytes, lengths, strings) && bytes.empty() ? strings
                                                                  : Tensor();
}

Attribute tensorAttribute(MLIRContext *context, const proto::Tensor &from) {
  Shape shape = shapeOfConstant(from);
  if (isSplat(from) && numElements(shape) > 1) {
    Tensor one(importDType(from.dtype()), {});
    fillFromLists(one, from);
    return toAttribute(context, one)
        .resizeSplat(tensorType(context, one.dtype(), shape));
  }
  Tensor tensor = importTensor(from);
  if (tensor.dtype() != DType::String)
    return toAttribute(context, tensor);
  return DenseStringElementsAttr::get(
      RankedTensorType::get(shape, tf::StringType::get(context)),
      llvm::to_vector_of<StringRef>(tensor.strings()));
}

Attribute shapeAttribute(MLIRContext *context, const proto::TensorShape &from) {
  return tf::shapeAttrOf(
      tensorTypeOf(Float32Type::get(context), importShape(from)));
}

Attribute listAttribute(MLIRContext *context,
                        const proto::AttrValue::List &list) {
  Builder b(context);
  SmallVector<Attribute> items;
  for (const std::string &item : list.s())
    items.push_back(b.getStringAttr(item));
  for (int64_t item : list.i())
    items.push_back(b.getI64IntegerAttr(item));
  for (float item : list.f())
    items.push_back(b.getF32FloatAttr(item));
  for (bool item : list.b())
    items.push_back(b.getBoolAttr(item));
  for (int item : list.type())
    items.push_back(TypeAttr::get(importType(context, item)));
  for (const proto::TensorShape &item : list.shape())
    items.push_back(shapeAttribute(context, item));
  for (const proto::Tensor &item : list.tensor())
    items.push_back(tensorAttribute(context, item));
  for (const proto::FunctionRef &item : list.func())
    items.push_back(FlatSymbolRefAttr::get(context, item.name()));
  return b.getArrayAttr(items);
}

/// A quantized dtype is the integer that stores it, since an op is given its
/// scale in other inputs. Those come last, so that an integer is exported as
/// itself.
constexpr std::pair<int, DType> kDTypeCodes[] = {
    {1, DType::Float32},
    {2, DType::Float64},
    {3, DType::Int32},
    {4, DType::UInt8},
    {5, DType::Int16},
    {6, DType::Int8},
    {7, DType::String},
    {8, DType::Complex64},
    {9, DType::Int64},
    {10, DType::Bool},
    {14, DType::BFloat16},
    {17, DType::UInt16},
    {18, DType::Complex128},
    {19, DType::Float16},
    {22, DType::UInt32},
    {23, DType::UInt64},
    {proto::DT_QINT8, DType::Int8},
    {proto::DT_QUINT8, DType::UInt8},
    {proto::DT_QINT16, DType::Int16},
    {proto::DT_QUINT16, DType::UInt16},
    {proto::DT_QINT32, DType::Int32}};

} // namespace

std::optional<DType> findTFDType(int code) {
  for (auto [known, dtype] : kDTypeCodes)
    if (code == known || code == known + kReferenceOffset)
      return dtype;
  return std::nullopt;
}

std::string nameOfTFDType(int code) {
  if (std::optional<DType> dtype = findTFDType(code))
    return text(*dtype);
  StringRef name = proto::DataType_Name(code);
  name.consume_back("_REF");
  return name.consume_front("DT_") ? name.lower() : text("number ", code);
}

DType importDType(int code) {
  if (std::optional<DType> dtype = findTFDType(code))
    return *dtype;
  fail(code > proto::DT_INVALID ? ErrorKind::Unsupported
                                : ErrorKind::DamagedFile,
       "the dtype ", nameOfTFDType(code),
       " is not supported; use bool, integers, floats of 16 bits or more, or "
       "complex numbers");
}

proto::DataType exportDType(DType dtype) {
  const auto *entry =
      std::ranges::find(kDTypeCodes, dtype, &std::pair<int, DType>::second);
  return static_cast<proto::DataType>(entry->first);
}

proto::DataType exportType(Type element) {
  for (proto::DataType code : {proto::DT_RESOURCE, proto::DT_VARIANT})
    if (importType(element.getContext(), code) == element)
      return code;
  std::optional<DType> dtype =
      isa<tf::StringType>(element) ? DType::String : toDType(element);
  return dtype ? exportDType(*dtype) : proto::DT_INVALID;
}

Type elementType(MLIRContext *context, DType dtype) {
  return dtype == DType::String ? tf::StringType::get(context)
                                : toType(context, dtype);
}

Type importType(MLIRContext *context, int code) {
  if (code == kResourceCode)
    return tf::ResourceType::get(context, {});
  if (code == kVariantCode)
    return tf::VariantType::get(context, {});
  return elementType(context, importDType(code));
}

std::optional<Shape> importShape(const proto::TensorShape &shape) {
  if (shape.unknown_rank())
    return std::nullopt;
  Shape sizes;
  Shape known;
  for (const proto::TensorShape::Dim &dim : shape.dim()) {
    sizes.push_back(std::max(dim.size(), kOpenSize));
    known.push_back(std::max<int64_t>(dim.size(), 0));
  }
  numDeclaredElements(known); // Refuses absurd sizes.
  return sizes;
}

Shape importStaticShape(const proto::TensorShape &shape) {
  Shape sizes = importShape(shape).value_or(Shape{});
  numDeclaredElements(sizes); // Refuses open sizes.
  return sizes;
}

TensorType tensorTypeOf(Type element, const std::optional<Shape> &shape) {
  if (!shape)
    return UnrankedTensorType::get(element);
  Shape sizes = *shape;
  llvm::replace(sizes, kOpenSize, ShapedType::kDynamic);
  return RankedTensorType::get(sizes, element);
}

Tensor importTensor(const proto::Tensor &from) {
  DType dtype = importDType(from.dtype());
  Shape shape = shapeOfConstant(from);
  StringRef content = from.tensor_content();
  if (content.empty()) {
    Tensor tensor(dtype, shape);
    fillFromLists(tensor, from);
    return tensor;
  }
  Tensor tensor;
  if (dtype == DType::String)
    tensor = unpackStrings(content, shape);
  else if (content.size() == numElements(shape) * sizeOf(dtype))
    tensor = Tensor(dtype, shape, content.data()).clone();
  require(static_cast<bool>(tensor), ErrorKind::DamagedFile,
          "the data of a constant does not fit its shape ", shape);
  return tensor;
}

void requireConsumer(const proto::Versions &versions, int reader,
                     StringRef what) {
  constexpr StringLiteral kRemedy =
      "; upgrade statelift, or save the model with TensorFlow 2.22 or earlier";
  require(versions.min_consumer() <= reader, ErrorKind::Unsupported, what,
          " has the min_consumer ", versions.min_consumer(),
          ", and statelift reads version ", reader, kRemedy);
  require(!llvm::is_contained(versions.bad_consumers(), reader),
          ErrorKind::Unsupported, what, " lists version ", reader,
          ", which statelift reads, among its bad_consumers", kRemedy);
}

void requireConstantsWithinLimit(const proto::MetaGraph &meta) {
  uint64_t total = 0;
  auto add = [&](const proto::Tensor &tensor) {
    // A constant that exceeds the limit by itself is refused when it is
    // imported, with its node's name.
    if (uint64_t bytes = repeatedBytes(tensor); bytes <= kMaxConstantBytes)
      total += bytes;
  };
  auto addAll = [&](const auto &nodes) {
    for (const proto::Node &node : nodes)
      for (const proto::Attr &attr : node.attr()) {
        if (!isSplat(attr.value().tensor()))
          add(attr.value().tensor());
        for (const proto::Tensor &tensor : attr.value().list().tensor())
          add(tensor);
      }
  };
  addAll(meta.graph_def().node());
  for (const proto::Function &function : meta.graph_def().library().function())
    addAll(function.node_def());
  for (const auto &signature : meta.signature_def())
    for (const auto &entry : signature.value().defaults())
      add(entry.value());
  require(total <= kMaxConstantBytes, ErrorKind::Unsupported,
          "the model abbreviates ", total,
          " bytes of constants, and the limit is ", kMaxConstantBytes,
          "; make the large ones variables");
}

Attribute importAttribute(MLIRContext *context, const proto::AttrValue &value) {
  Builder b(context);
  switch (value.value_case()) {
  case proto::AttrValue::kS:
    return b.getStringAttr(value.s());
  case proto::AttrValue::kI:
    return b.getI64IntegerAttr(value.i());
  case proto::AttrValue::kF:
    return b.getF32FloatAttr(value.f());
  case proto::AttrValue::kB:
    return b.getBoolAttr(value.b());
  case proto::AttrValue::kType:
    return TypeAttr::get(importType(context, value.type()));
  case proto::AttrValue::kShape:
    return shapeAttribute(context, value.shape());
  case proto::AttrValue::kTensor:
    return tensorAttribute(context, value.tensor());
  case proto::AttrValue::kFunc:
    return FlatSymbolRefAttr::get(context, value.func().name());
  default:
    // Old writers leave the value of an empty list unset.
    return listAttribute(context, value.list());
  }
}

} // namespace statelift
