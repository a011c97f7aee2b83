#include "Mutator.h"

#include "Base/Fail.h"
#include "Catalog/Coverage.h"
#include "Dialect/TF/OpTable.h"
#include "Host/Kernels/Kernel.h"
#include "SavedModel/Graph/Protos.h"
#include "llvm/ADT/StringExtras.h"

#include <random>

namespace statelift::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// Sizes are either small or absurd, since those in between only slow the
/// fuzzer down.
constexpr int64_t kEdgeIntegers[] = {
    INT32_MAX,        INT32_MIN,        INT64_MAX, INT64_MIN,
    int64_t{1} << 32, int64_t{1} << 40, 1 << 30,   int64_t{1} << 62};
constexpr float kEdgeFloats[] = {0, -1, 0.5, 2, 1e30F, -1e30F, INFINITY, NAN};

const std::vector<std::string> &opNames() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const auto &[family, members] : opsWithRules())
      llvm::append_range(all, members);
    for (StringRef name : host::KernelTable::get().all().keys())
      all.push_back(name.str());
    return all;
  }();
  return names;
}

class Mutator {
public:
  Mutator(Message &root, unsigned seed) : random(seed) { collect(root); }

  void mutateOnce() {
    size_t kind = below(20);
    if (kind < 9 && !tensors.empty())
      mutateTensor(*pick(tensors));
    else if (kind < 13 && !settings.empty())
      mutateField(pick(settings));
    else if (kind < 15 && !nodes.empty())
      replaceOp(*pick(nodes));
    else if (kind < 16)
      replaceDType();
    else if (!fields.empty())
      mutateField(pick(fields));
  }

private:
  /// One value of a message's field. `index` is its position if the field is
  /// repeated.
  struct Field {
    Message *message;
    const FieldDescriptor *field;
    int index;
  };

  size_t below(size_t end) { return random() % end; }
  template <typename Range>
  auto pick(const Range &range) -> std::decay_t<decltype(range[0])> {
    return range[below(std::size(range))];
  }

  int64_t integerNear(int64_t old) {
    if (below(4) == 0)
      return pick(kEdgeIntegers);
    return static_cast<int64_t>(below(2) ? old + below(5) - 2 : below(12) - 3);
  }

  void collect(Message &message);
  void mutateField(const Field &at);
  void mutateList(const Field &at);
  void mutateTensor(proto::Tensor &tensor);
  void replaceOp(proto::Node &node);
  void replaceDType();

  std::mt19937_64 random;
  std::vector<Field> fields;
  /// The fields that hold an attribute's numbers and flags.
  std::vector<Field> settings;
  std::vector<proto::Tensor *> tensors;
  std::vector<proto::Node *> nodes;
};

// Reflection has one accessor for each type, and another if it is repeated.
#define GET(Type, at)                                                          \
  ((at).field->is_repeated()                                                   \
       ? (at).message->GetReflection()->GetRepeated##Type(                     \
             *(at).message, (at).field, (at).index)                            \
       : (at).message->GetReflection()->Get##Type(*(at).message, (at).field))
#define SET(Type, at, value)                                                   \
  ((at).field->is_repeated()                                                   \
       ? (at).message->GetReflection()->SetRepeated##Type(                     \
             (at).message, (at).field, (at).index, value)                      \
       : (at).message->GetReflection()->Set##Type((at).message, (at).field,    \
                                                  value))

void Mutator::collect(Message &message) {
  if (auto *tensor = dynamic_cast<proto::Tensor *>(&message))
    tensors.push_back(tensor);
  if (auto *node = dynamic_cast<proto::Node *>(&message))
    nodes.push_back(node);
  bool isAttribute = message.GetDescriptor()->full_name().starts_with(
      "statelift.proto.AttrValue");
  const auto &reflection = *message.GetReflection();
  std::vector<const FieldDescriptor *> present;
  reflection.ListFields(message, &present);
  for (const FieldDescriptor *field : present) {
    bool isList = field->is_repeated();
    for (int i = 0; i < (isList ? reflection.FieldSize(message, field) : 1);
         ++i) {
      fields.push_back({&message, field, i});
      if (field->message_type())
        collect(isList ? *reflection.MutableRepeatedMessage(&message, field, i)
                       : *reflection.MutableMessage(&message, field));
      else if (isAttribute && !field->enum_type())
        settings.push_back(fields.back());
    }
  }
}

void Mutator::mutateField(const Field &at) {
  if (at.field->is_repeated() && (at.field->message_type() || below(4) == 0))
    return mutateList(at);
  // Picks another value of the same field, such as an edge to another node.
  Field peer = pick(llvm::filter_to_vector(
      fields, [&](const Field &each) { return each.field == at.field; }));
  switch (at.field->cpp_type()) {
  case FieldDescriptor::CPPTYPE_INT32:
    return SET(Int32, at, integerNear(GET(Int32, at)));
  case FieldDescriptor::CPPTYPE_INT64:
    return SET(Int64, at, integerNear(GET(Int64, at)));
  case FieldDescriptor::CPPTYPE_FLOAT:
    return SET(Float, at, pick(kEdgeFloats));
  case FieldDescriptor::CPPTYPE_BOOL:
    return SET(Bool, at, !GET(Bool, at));
  case FieldDescriptor::CPPTYPE_ENUM:
    return SET(EnumValue, at, below(proto::DT_UINT64 + 2));
  case FieldDescriptor::CPPTYPE_STRING: {
    std::string text = GET(String, peer);
    if (below(4) == 0 && !text.empty())
      text[below(text.size())] = pick("\0\xFF:^/.-019");
    return SET(String, at, below(10) == 0 ? "" : text);
  }
  case FieldDescriptor::CPPTYPE_MESSAGE:
    if (below(2) == 0) {
      std::string bytes = GET(Message, peer).SerializeAsString();
      at.message->GetReflection()
          ->MutableMessage(at.message, at.field)
          ->ParseFromString(bytes);
      return;
    }
    [[fallthrough]];
  default:
    if (!at.field->is_repeated())
      at.message->GetReflection()->ClearField(at.message, at.field);
  }
}

/// Moves an item, and then may drop it or repeat the whole list.
void Mutator::mutateList(const Field &at) {
  const auto &reflection = *at.message->GetReflection();
  reflection.SwapElements(at.message, at.field, at.index,
                          reflection.FieldSize(*at.message, at.field) - 1);
  if (size_t kind = below(3); kind == 0) {
    reflection.RemoveLast(at.message, at.field);
  } else if (kind == 1) {
    std::unique_ptr<Message> copy(at.message->New());
    std::unique_ptr<Message> list(at.message->New());
    copy->CopyFrom(*at.message);
    reflection.SwapFields(copy.get(), list.get(), {at.field});
    at.message->MergeFrom(*list);
  }
}

/// Changes an element or the shape, and keeps the two consistent.
void Mutator::mutateTensor(proto::Tensor &tensor) {
  std::string &content = *tensor.mutable_tensor_content();
  std::optional<DType> dtype = findTFDType(tensor.dtype());
  size_t size = dtype ? sizeOf(*dtype) : 1;
  if (below(2) == 0 && dtype && dtype != DType::String &&
      content.size() >= size) {
    Tensor element(*dtype, {}, &content[below(content.size() / size) * size]);
    Scalar old = element.get(0);
    auto *whole = std::get_if<int64_t>(&old);
    return element.set(0, whole ? Scalar(integerNear(*whole))
                                : Scalar(double{pick(kEdgeFloats)}));
  }
  if (below(2) == 0 && content.empty()) {
    Mutator inner(tensor, random());
    if (!inner.fields.empty())
      inner.mutateField(pick(inner.fields));
    return;
  }
  auto &dims = *tensor.mutable_tensor_shape()->mutable_dim();
  if (size_t kind = below(5); kind == 0 || dims.empty())
    dims.Add()->set_size(static_cast<int64_t>(below(3)));
  else if (kind == 1)
    dims.erase(dims.begin() + below(dims.size()));
  else
    dims[below(dims.size())].set_size(static_cast<int64_t>(below(7)));
  for (const auto &dim : dims)
    size *= dim.size();
  if (size_t old = content.size(); old != 0 && size < 1 << 14) {
    content.resize(size);
    for (size_t i = old; i < size; ++i)
      content[i] = content[i - old];
  }
}

/// Replaces the op with a supported one that has as many inputs and outputs.
void Mutator::replaceOp(proto::Node &node) {
  const tf::OpSignature *old = tf::lookupOp(node.op());
  for (int attempt = 0; attempt < 100; ++attempt) {
    node.set_op(pick(opNames()));
    const tf::OpSignature *op = tf::lookupOp(node.op());
    if (!old || (op && op->inputs.size() == old->inputs.size() &&
                 op->outputs.size() == old->outputs.size()))
      return;
  }
}

/// Replaces a dtype throughout the graph, so that the graph may stay
/// consistent.
void Mutator::replaceDType() {
  auto dtypes = llvm::filter_to_vector(
      fields, [](const Field &each) { return each.field->enum_type(); });
  if (dtypes.empty())
    return;
  Field chosen = pick(dtypes);
  int from = GET(EnumValue, chosen);
  auto to = static_cast<int>(below(proto::DT_UINT64) + 1);
  for (proto::Tensor *tensor : tensors)
    if (tensor->dtype() == from)
      tensor->clear_tensor_content();
  for (const Field &each : dtypes)
    if (GET(EnumValue, each) == from)
      SET(EnumValue, each, to);
}

} // namespace

void mutate(proto::SavedModel &model, unsigned seed) {
  // A change may free what a Mutator points to, so each change uses a new one.
  std::mt19937 random(seed);
  do
    Mutator(model, random()).mutateOnce();
  while (random() % 3 == 0);
}

void mutate(std::string &mlir, unsigned seed) {
  std::mt19937 random(seed);
  auto pick = [&](const auto &range) {
    return range[random() % std::size(range)];
  };
  auto replace = [&](StringRef old, const std::string &with) {
    mlir.replace(old.data() - mlir.data(), old.size(), with);
  };
  SmallVector<StringRef> parts;
  bool byLines = random() % 4 == 0;
  llvm::SplitString(mlir, parts, byLines ? "\n" : " \n()[]{}<>,:=\"x");
  if (parts.empty())
    return;
  StringRef old = pick(parts);
  if (byLines)
    return replace(old, random() % 2 ? "" : text(pick(parts), "\n", old));
  if (old.starts_with("tf.") && random() % 4 != 0)
    return replace(old, "tf." + pick(opNames()));
  if (llvm::isDigit(old[0]))
    return replace(
        old, text(random() % 3 ? int64_t(random() % 5) : pick(kEdgeIntegers)));
  // Words with the same first character are of one kind: values, symbols or
  // types.
  llvm::erase_if(parts, [&](StringRef each) { return each[0] != old[0]; });
  replace(old, pick(parts).str());
}

} // namespace statelift::fuzz
