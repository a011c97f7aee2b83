#include "Serve/Protocol/JsonMethods.h"

#include "Base/Fail.h"
#include "Serve/Protocol/JsonTensors.h"
#include "Serve/Protocol/Methods.h"
#include "llvm/ADT/STLExtras.h"

namespace statelift::serve {
namespace {

Signature &signatureNamedBy(const Json &request, Model &model) {
  const Json *name = request.find("signature_name");
  // Typed clients write null for a field that is not set.
  if (!name || name->type == Json::Type::Null)
    return signatureOf(model, "");
  require(name->type == Json::Type::String,
          "\"signature_name\" must be a string");
  return signatureOf(model, name->text());
}

/// Whether `value` maps names to values, and is not itself a value.
bool hasNames(const Json &value, const Signature &signature) {
  return value.isObject() &&
         (!value.isBytes() ||
          std::ranges::count(signature.inputs(), "b64", &TensorSpec::name) > 0);
}

std::vector<Tensor> readColumns(const Json &columns, Signature &signature) {
  const std::vector<TensorSpec> &specs = signature.inputs();
  if (!hasNames(columns, signature)) {
    require(specs.size() == 1, "the signature '", signature.name(), "' takes ",
            specs.size(), " inputs, so give an object with each one's name");
    return {readTensor(columns, specs.front())};
  }
  std::vector<Tensor> inputs(specs.size());
  for (const Json &member : columns) {
    size_t index = signature.indexOf(member.text());
    require(!inputs[index], "the input '", member.text(), "' is given twice");
    inputs[index] = readTensor(member.value(), specs[index]);
  }
  return inputs;
}

std::vector<Tensor> readInstances(const Json &instances, Signature &signature) {
  // The instances of a lone input are that input.
  if (!instances.isList() || instances.size() == 0 ||
      !hasNames(*instances.begin(), signature))
    return readColumns(instances, signature);
  std::vector<std::vector<const Json *>> rows(signature.inputs().size());
  size_t count = 0;
  for (const Json &instance : instances) {
    auto requireSameNames = [&](bool areSame) {
      require(
          areSame, "instance ", count,
          " must be an object with the same inputs as the first, once each");
    };
    requireSameNames(instance.isObject() &&
                     instance.size() == instances.begin()->size());
    for (const Json &member : instance) {
      std::vector<const Json *> &column =
          rows[signature.indexOf(member.text())];
      requireSameNames(column.size() == count);
      column.push_back(&member.value());
    }
    ++count;
  }
  std::vector<Tensor> inputs(rows.size());
  for (size_t index = 0; index < rows.size(); ++index)
    if (!rows[index].empty())
      inputs[index] = readRows(rows[index], signature.inputs()[index]);
  return inputs;
}

using Outputs = std::vector<std::pair<std::string_view, Tensor>>;

void writeObject(JsonWriter &json, const Outputs &outputs,
                 std::optional<int64_t> row) {
  json.object([&] {
    for (const auto &[name, tensor] : outputs)
      json.writeMember(name, [&] { writeTensor(json, name, tensor, row); });
  });
}

bool shareFirstSize(const Outputs &outputs) {
  return !outputs.empty() && std::ranges::all_of(outputs, [&](auto &output) {
    const Shape &shape = output.second.shape();
    return !shape.empty() && shape[0] == outputs.front().second.shape()[0];
  });
}

/// Outputs that do not divide into rows are written as columns. To refuse them
/// now would fail a request that has changed its state.
void writeOutputs(JsonWriter &json, const Outputs &outputs, bool asRows) {
  if (outputs.size() == 1)
    return writeTensor(json, outputs.front().first, outputs.front().second);
  if (!asRows || !shareFirstSize(outputs))
    return writeObject(json, outputs, std::nullopt);
  json.array([&] {
    for (int64_t row = 0; row < outputs.front().second.shape()[0]; ++row)
      writeObject(json, outputs, row);
  });
}

void readFeature(std::string_view name, const Json &value,
                 serving::Example::Feature &feature) {
  auto items = llvm::make_range(
      value.isList() ? value.begin() : Json::Iterator(&value), value.end());
  auto isInteger = [](auto &item) { return item.type == Json::Type::Signed; };
  if (llvm::all_of(items, std::mem_fn(&Json::isBytes))) {
    for (const Json &item : items)
      feature.mutable_bytes_list()->add_value(item.toBytes());
  } else if (llvm::all_of(items, isInteger)) {
    for (const Json &item : items)
      feature.mutable_int64_list()->add_value(item.toSigned());
  } else {
    require(llvm::all_of(items, std::mem_fn(&Json::isNumber)), "the feature '",
            name,
            "' must be a number, a string, or a flat list of one of those");
    for (const Json &item : items)
      feature.mutable_float_list()->add_value(
          static_cast<float>(item.toReal()));
  }
}

serving::Example readExample(const Json &features,
                             const serving::Example &context) {
  require(features.isObject(), "an example or a context must be an object");
  serving::Example example;
  for (const Json &member : features) {
    std::string name(member.text());
    require(!context.features().feature().contains(name) &&
                !example.features().feature().contains(name),
            "the feature '", name, "' is given twice for one example");
    readFeature(name, member.value(),
                (*example.mutable_features()->mutable_feature())[name]);
  }
  return example;
}

serving::ExamplesRequest readExamples(const Json &request) {
  serving::ExamplesRequest message;
  serving::ExampleList &list =
      *message.mutable_input()->mutable_example_list_with_context();
  serving::Example context;
  if (const Json *features = request.find("context"))
    context = readExample(*features, {});
  list.set_context(context.SerializeAsString());
  const Json *examples = request.find("examples");
  require(examples && examples->isList(),
          "the request needs \"examples\", a list of objects");
  for (const Json &example : *examples)
    list.add_examples(readExample(example, context).SerializeAsString());
  return message;
}

template <typename Rows, typename WriteRow>
std::string writeResults(const Rows &rows, WriteRow writeRow) {
  return jsonObject("results", [&](JsonWriter &json) {
    json.array([&] {
      for (const auto &row : rows)
        writeRow(json, row);
    });
  });
}

} // namespace

std::string predictJson(Model &model, std::string &body) {
  std::vector<Json> document = parseObject(body);
  const Json &request = document.front();
  Signature &signature = signatureNamedBy(request, model);
  for (const TensorSpec &output : signature.outputs())
    require(!isComplex(output.dtype), "JSON cannot hold the output '",
            output.name, "', which is ", output.dtype, "; use gRPC");
  const Json *instances = request.find("instances");
  const Json *columns = request.find("inputs");
  require(!(instances && columns) &&
              (instances || columns || signature.inputs().empty()),
          "the request needs either \"instances\" or \"inputs\"");
  std::vector<Tensor> results =
      signature.call(instances ? readInstances(*instances, signature)
                     : columns ? readColumns(*columns, signature)
                               : std::vector<Tensor>());
  Outputs outputs;
  for (size_t index = 0; index < results.size(); ++index) {
    if (!results[index])
      continue;
    requireMemoryForText(results[index]);
    outputs.emplace_back(signature.outputs()[index].name,
                         std::move(results[index]));
  }
  bool asRows = instances != nullptr;
  return jsonObject(asRows ? "predictions" : "outputs", [&](JsonWriter &json) {
    writeOutputs(json, outputs, asRows);
  });
}

std::string classifyJson(Model &model, std::string &body, uint64_t maxBytes) {
  std::vector<Json> document = parseObject(body);
  const Json &request = document.front();
  Signature &signature = signatureNamedBy(request, model);
  serving::ClassifyResponse response;
  classify(signature, readExamples(request), maxBytes, response);
  return writeResults(response.result().classifications(),
                      [](JsonWriter &json, const auto &row) {
                        json.arrayBegin();
                        for (const auto &each : row.classes()) {
                          json.arrayBegin();
                          json.writeBytes(each.label(), /*isBinary=*/false);
                          json.writeNumber(each.score(), DType::Float32);
                          json.arrayEnd();
                        }
                        json.arrayEnd();
                      });
}

std::string regressJson(Model &model, std::string &body, uint64_t maxBytes) {
  std::vector<Json> document = parseObject(body);
  const Json &request = document.front();
  Signature &signature = signatureNamedBy(request, model);
  serving::RegressResponse response;
  regress(signature, readExamples(request), maxBytes, response);
  return writeResults(response.result().regressions(),
                      [](JsonWriter &json, const auto &row) {
                        json.writeNumber(row.value(), DType::Float32);
                      });
}

} // namespace statelift::serve
