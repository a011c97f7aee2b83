#include "Serve/Protocol/Methods.h"

#include "Serve/Protocol/Failure.h"
#include "Serve/Protocol/ProtoTensors.h"
#include "Text/Choices.h"
#include "Text/Utf8.h"

namespace statelift::serve {
namespace {

bool takesExamples(const Signature &signature) {
  return signature.inputs().size() == 1 &&
         signature.inputs().front().dtype == DType::String;
}

bool isClassifier(const Signature &signature) {
  return takesExamples(signature) && !signature.outputs().empty() &&
         std::ranges::all_of(signature.outputs(), [](const TensorSpec &output) {
           return output.dtype == DType::String
                      ? output.name == "classes"
                      : output.name == "scores" && isFloat(output.dtype);
         });
}

bool isRegressor(const Signature &signature) {
  return takesExamples(signature) && signature.outputs().size() == 1 &&
         isFloat(signature.outputs().front().dtype);
}

/// Returns the serialized examples, each with the context's features too.
Tensor examplesOf(const serving::ExamplesRequest &request, uint64_t maxBytes) {
  const serving::ExampleList &list =
      request.input().has_example_list()
          ? request.input().example_list()
          : request.input().example_list_with_context();
  require(!list.examples().empty(), "the request has no examples");
  refuseUnless(list.context().size() <= maxBytes / list.examples_size(),
               Status::TooLarge, "the context is too large to be repeated for ",
               list.examples_size(), " examples; send fewer at a time");
  Tensor examples(DType::String, {list.examples_size()});
  // Joining two serialized messages merges them.
  for (int index = 0; index < list.examples_size(); ++index)
    examples.strings()[index] = list.context() + list.examples(index);
  return examples;
}

void requireOutput(bool fits, const Signature &signature, const Tensor &output,
                   std::string_view wanted) {
  refuseUnless(fits, Status::Internal, "the signature '", signature.name(),
               "' ran, but gave the shape ", output.shape(), ", and not ",
               wanted, " for each example; use predict");
}

float floatAt(const Tensor &tensor, int64_t index) {
  return static_cast<float>(std::get<double>(tensor.get(index)));
}

void describe(const std::vector<TensorSpec> &specs,
              google::protobuf::Map<std::string, serving::TensorInfo> &infos) {
  for (const TensorSpec &spec : specs) {
    std::string name = escapeNonUtf8(spec.name);
    serving::TensorInfo &info = infos[name];
    info.set_name(name);
    info.set_dtype(toProto(spec.dtype));
    *info.mutable_tensor_shape() = toProto(spec.shape);
  }
}

} // namespace

std::vector<std::string> servedNames(const Model &model) {
  std::vector<std::string> names = model.signatureNames();
  return names.empty() ? model.functionNames() : names;
}

Signature &signatureOf(Model &model, std::string_view name) {
  constexpr size_t kMaxNameBytes = 4096;
  require(name.size() <= kMaxNameBytes, "the signature's name is too long");
  Signature &signature =
      name.empty() ? model.defaultSignature() : model.signature(name);
  if (signature.isFunction() && !model.signatureNames().empty())
    fail("'", name, "' is a function, and only the model's signatures are ",
         "served: ", quotedList(model.signatureNames()));
  return signature;
}

void predict(Signature &signature, const serving::PredictRequest &request,
             uint64_t maxBytes, serving::PredictResponse &response) {
  std::vector<std::string> names;
  for (const TensorSpec &output : signature.outputs())
    names.push_back(output.name);
  const auto &filter = request.output_filter();
  for (const std::string &name : filter)
    if (std::ranges::find(names, name) == names.end())
      fail("the signature '", signature.name(), "' has no output '", name,
           "'; ", offerChoices(name, names, "outputs"));

  std::vector<Tensor> inputs(signature.inputs().size());
  for (const auto &[name, bytes] : request.inputs()) {
    size_t index = signature.indexOf(name);
    inputs[index] = readTensor(name, bytes, maxBytes);
  }
  std::vector<Tensor> outputs = signature.call(inputs);
  for (size_t index = 0; index < outputs.size(); ++index)
    if (outputs[index] &&
        (filter.empty() ||
         std::find(filter.begin(), filter.end(), names[index]) != filter.end()))
      writeTensor(outputs[index],
                  (*response.mutable_outputs())[escapeNonUtf8(names[index])]);
}

void classify(Signature &signature, const serving::ExamplesRequest &request,
              uint64_t maxBytes, serving::ClassifyResponse &response) {
  require(isClassifier(signature), "the signature '", signature.name(),
          "' does not classify: it must take serialized examples, and give "
          "'scores', 'classes' or both; use predict");
  Tensor examples = examplesOf(request, maxBytes);
  NamedTensors outputs =
      signature.call(NamedTensors{{signature.inputs().front().name, examples}});
  std::erase_if(outputs, [](const auto &entry) { return !entry.second; });
  require(!outputs.empty(), "the function gave no output; use predict");
  Shape shape = outputs.begin()->second.shape();
  for (const auto &[name, output] : outputs)
    requireOutput(output.shape() == shape && shape.size() == 2 &&
                      shape[0] == examples.size(),
                  signature, output, "a row of classes");
  const Tensor &labels = outputs["classes"], &scores = outputs["scores"];
  for (int64_t row = 0, next = 0; row < shape[0]; ++row) {
    auto &classes = *response.mutable_result()->add_classifications();
    for (int64_t column = 0; column < shape[1]; ++column, ++next) {
      serving::ClassifyResponse::Class &each = *classes.add_classes();
      if (labels)
        each.set_label(labels.strings()[next]);
      if (scores)
        each.set_score(floatAt(scores, next));
    }
  }
}

void regress(Signature &signature, const serving::ExamplesRequest &request,
             uint64_t maxBytes, serving::RegressResponse &response) {
  require(isRegressor(signature), "the signature '", signature.name(),
          "' does not regress: it must take serialized examples, and give one "
          "float for each; use predict");
  Tensor examples = examplesOf(request, maxBytes);
  Tensor values = signature.call(std::vector{examples}).front();
  requireOutput(values.size() == examples.size(), signature, values,
                "a number");
  for (int64_t row = 0; row < values.size(); ++row)
    response.mutable_result()->add_regressions()->set_value(
        floatAt(values, row));
}

serving::SignatureDefMap describeSignatures(Model &model) {
  serving::SignatureDefMap all;
  for (const std::string &name : servedNames(model)) {
    Signature *signature = nullptr;
    try {
      signature = &model.signature(name);
    } catch (const Error &error) {
      // A signature of dtypes that we lack must not hide the others.
      if (error.kind() == ErrorKind::Unsupported)
        continue;
      throw;
    }
    auto &described = (*all.mutable_signature_def())[escapeNonUtf8(name)];
    describe(signature->inputs(), *described.mutable_inputs());
    describe(signature->outputs(), *described.mutable_outputs());
    // TensorFlow's builders of these two kinds of signature fix their keys.
    bool isBuilt = described.inputs().contains("inputs");
    described.set_method_name(isBuilt && isClassifier(*signature)
                                  ? "tensorflow/serving/classify"
                              : isBuilt && isRegressor(*signature) &&
                                      described.outputs().contains("outputs")
                                  ? "tensorflow/serving/regress"
                                  : "tensorflow/serving/predict");
  }
  return all;
}

} // namespace statelift::serve
