#include "SavedModel/SavedFunctions.h"

#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

namespace statelift {
namespace {

using proto::SavedObject;
using proto::Structure;
using Defaults = std::map<std::string, NamedTensors>;

constexpr StringLiteral kTraceMark = ".trace_";
/// A chain of objects would otherwise have paths of quadratic length in all.
constexpr size_t kMaxPathBytes = 1024;

bool isFunction(const SavedObject &object) {
  return object.has_function() || object.has_bare_concrete_function();
}

/// Whether the model's author made the attribute. TensorFlow adds the
/// signatures, each function's traces, and the methods that set up a resource.
bool isOwnAttribute(const SavedObject &owner, bool isRoot, StringRef name) {
  return !isFunction(owner) && !(isRoot && name == "signatures") &&
         !(owner.has_resource() && name.starts_with("_"));
}

SmallVector<StringRef> graphsOf(const SavedObject &object) {
  if (object.has_bare_concrete_function())
    return {object.bare_concrete_function().concrete_function_name()};
  return llvm::to_vector_of<StringRef>(object.function().concrete_functions());
}

/// Returns a field of what Python's `inspect.getfullargspec` said of a
/// function.
const Structure &fieldOf(const SavedObject::FunctionSpec &spec, StringRef key) {
  const Structure *field =
      findEntry(spec.fullargspec().named_tuple_value().values(), key);
  return field ? *field : Structure::default_instance();
}

Defaults defaultsOf(const SavedObject::FunctionSpec &spec,
                    ArrayRef<std::string> parameters) {
  Defaults defaults;
  auto add = [&](const std::string &parameter, const Structure &value) {
    try {
      Leaves leaves;
      leaves.add(value, parameter);
      if (leaves.tensors.empty())
        defaults[parameter] = std::move(leaves.values);
    } catch (const Error &error) {
      // A call must give an argument whose default we cannot hold.
      if (error.kind() != ErrorKind::Unsupported)
        throw;
    }
  };
  for (auto [parameter, value] :
       llvm::zip(llvm::reverse(parameters),
                 llvm::reverse(itemsOf(fieldOf(spec, "defaults")))))
    add(parameter, value);
  for (const Structure::Field &field :
       fieldOf(spec, "kwonlydefaults").dict_value().fields())
    add(field.key(), field.value());
  return defaults;
}

void readInputs(SavedTrace &trace, const Structure &arguments,
                const SavedFunction &function) {
  const auto &both = itemsOf(arguments);
  require(both.size() == 2, ErrorKind::DamagedFile,
          "the model does not say what it takes");
  llvm::StringSet<> given;
  for (auto [position, argument] : llvm::enumerate(itemsOf(both[0]))) {
    std::string name = function.nameOfArgument(position);
    trace.inputs.add(argument, name.empty() ? text("args.", position) : name);
    given.insert(name);
  }
  trace.inputs.add(both[1], "");
  for (const Structure::Field &keyword : both[1].dict_value().fields())
    given.insert(keyword.key());
  // A parameter that the trace does not list had its default.
  for (const auto &[parameter, leaves] : trace.defaults)
    if (!given.contains(parameter))
      trace.inputs.values.insert(leaves.begin(), leaves.end());
}

/// Returns the inputs of a function that was pruned from a TensorFlow 1 graph.
/// The model describes those only in the function's own graph.
std::vector<TensorSpec> inputsOfGraph(const proto::Function &graph,
                                      int numCaptured) {
  const proto::AttrValue *shapes = findEntry(graph.attr(), "_input_shapes");
  const auto &arguments = graph.signature().input_arg();
  std::vector<TensorSpec> inputs;
  for (int index = 0; index < arguments.size() - numCaptured; ++index) {
    bool hasShape = shapes && index < shapes->list().shape_size();
    inputs.push_back(
        {text("args.", index), importDType(arguments[index].type()),
         hasShape ? importShape(shapes->list().shape(index)) : std::nullopt});
  }
  return inputs;
}

/// A dict's keys name the outputs, as do a named tuple's. Any other results are
/// numbered, as in a signature that TensorFlow makes.
std::vector<TensorSpec> readOutputs(const Structure &results) {
  Leaves leaves;
  if (results.has_dict_value() || results.has_named_tuple_value())
    leaves.add(results, "");
  else if (results.has_list_value() || results.has_tuple_value())
    for (auto [index, item] : llvm::enumerate(itemsOf(results)))
      leaves.add(item, text("output_", index));
  else
    leaves.add(results, "output_0");
  return std::move(leaves.tensors);
}

/// Throws unless `specs` describe the graph's `arguments`, but for the last
/// `numCaptured`.
void requireFit(ArrayRef<TensorSpec> specs, const auto &arguments,
                size_t numCaptured) {
  require(std::cmp_equal(specs.size() + numCaptured, arguments.size()),
          ErrorKind::DamagedFile, "its graph does not fit its description");
  llvm::StringSet<> names;
  for (auto [spec, argument] : llvm::zip(specs, arguments)) {
    require(findTFDType(argument.type()) == spec.dtype, ErrorKind::DamagedFile,
            "its graph has '", spec.name, "' as ",
            nameOfTFDType(argument.type()), ", and not as ", spec.dtype);
    require(names.insert(spec.name).second, ErrorKind::Unsupported,
            "two of its tensors are named '", spec.name,
            "'; use keys that have no dots");
  }
}

/// A concrete function also takes its tensors by keywords of its own. Older
/// models have no other names for them.
void addKeywords(Leaves &inputs, const SavedObject::BareFunction &bare) {
  for (auto [spec, keyword] :
       llvm::zip(inputs.tensors, bare.argument_keywords()))
    if (bare.has_function_spec())
      inputs.aliases.try_emplace(keyword, spec.name);
    else
      spec.name = keyword;
  if (!bare.has_function_spec())
    inputs.aliases.clear();
}

} // namespace

std::string describeValue(const Tensor &value) {
  if (!value)
    return "None";
  if (value.dtype() == DType::Bool && value.shape().empty())
    return value.as<bool>()[0] ? "True" : "False";
  return formatTensor(value);
}

std::string describeArguments(const SavedTrace &trace) {
  std::vector<std::string> arguments;
  for (const TensorSpec &input : trace.inputs.tensors)
    arguments.push_back(text(input.name, ": ", toString(input)));
  for (const auto &[name, value] : trace.inputs.values)
    arguments.push_back(text(name, "=", describeValue(value)));
  return llvm::join(arguments, ", ");
}

bool SavedTrace::hasDefaultValues() const {
  for (const NamedTensors &leaves : llvm::make_second_range(defaults))
    for (const auto &[leaf, value] : leaves)
      if (auto own = inputs.values.find(leaf);
          own != inputs.values.end() && !areEqualValues(own->second, value))
        return false;
  return true;
}

const SavedTrace &SavedFunction::onlyTrace() const {
  require(!traces.empty(), "the function '", path,
          "' was saved with no trace; call it, or give it an input_signature, "
          "before tf.saved_model.save");
  auto left = llvm::make_filter_range(
      traces, std::mem_fn(&SavedTrace::hasDefaultValues));
  if (llvm::hasSingleElement(left))
    return *left.begin();
  std::string choices;
  for (const SavedTrace &trace : traces)
    choices += text("\n  ", trace.name, "(", describeArguments(trace), ")");
  fail("only the inputs of a call choose among the traces of '", path,
       "'; name one of them:", choices);
}

std::string SavedFunction::nameOfArgument(size_t position) const {
  if (position < parameters.size())
    return parameters[position];
  return rest.empty() ? "" : text(rest, ".", position - parameters.size());
}

std::vector<std::string> SavedFunctions::paths() const {
  if (objects.empty())
    return {};
  std::vector<std::string> found;
  // This is also the queue of the breadth-first search.
  std::vector<std::pair<int, std::string>> reached{{0, ""}};
  std::vector<bool> isReached(objects.size());
  isReached[0] = true;
  for (size_t next = 0; next != reached.size(); ++next) {
    auto [id, path] = std::move(reached[next]);
    if (id != 0 && !graphsOf(objects[id]).empty())
      found.push_back(path);
    for (const proto::ObjectReference &child : objects[id].children()) {
      int target = child.node_id();
      if (0 < target && target < objects.size() && !isReached[target] &&
          isOwnAttribute(objects[id], id == 0, child.local_name()) &&
          path.size() + child.local_name().size() < kMaxPathBytes) {
        isReached[target] = true;
        reached.emplace_back(
            target, text(path, id == 0 ? "" : ".", child.local_name()));
      }
    }
  }
  llvm::sort(found);
  return found;
}

const SavedObject *SavedFunctions::objectAt(StringRef path) const {
  if (objects.empty() || path.size() > 2 * kMaxPathBytes)
    return nullptr;
  // A key of a dict may itself have dots, so a path can be split in several
  // ways. Each entry is an offset in the path, and the object that it is at.
  std::set<std::pair<size_t, int>> reached{{0, 0}};
  for (auto [offset, id] : reached) {
    for (const proto::ObjectReference &child : objects[id].children()) {
      StringRef left = path.drop_front(offset);
      int target = child.node_id();
      if (target < 0 || target >= objects.size() ||
          !isOwnAttribute(objects[id], id == 0, child.local_name()) ||
          !left.consume_front(child.local_name()))
        continue;
      if (left.empty() && isFunction(objects[target]))
        return &objects[target];
      if (left.consume_front("."))
        reached.emplace(path.size() - left.size(), target);
    }
  }
  return nullptr;
}

std::optional<SavedFunction> SavedFunctions::find(StringRef path) const {
  const SavedObject *object = objectAt(path);
  if (!object)
    object = objectAt(text(path, ".__call__"));
  if (!object)
    return std::nullopt;

  const SavedObject::BareFunction &bare = object->bare_concrete_function();
  const SavedObject::FunctionSpec &spec =
      object->has_function() ? object->function().function_spec()
                             : bare.function_spec();
  SavedFunction function{.path = path.str(),
                         .rest = fieldOf(spec, "varargs").string_value()};
  for (const Structure &parameter : itemsOf(fieldOf(spec, "args")))
    function.parameters.push_back(parameter.string_value());
  if (spec.is_method() && !function.parameters.empty())
    function.parameters.erase(function.parameters.begin());
  if (!spec.has_fullargspec()) {
    llvm::append_range(function.parameters, bare.argument_keywords());
    // A function that wraps a TensorFlow 1 graph may have no keywords.
    if (function.parameters.empty())
      function.rest = "args";
  }

  Defaults defaults = defaultsOf(spec, function.parameters);
  for (auto [index, graph] : llvm::enumerate(graphsOf(*object))) {
    SavedTrace trace{.name = text(path, kTraceMark, index),
                     .graph = graph.str(),
                     .defaults = defaults};
    try {
      const proto::Function::Signature &ports = library.get(graph).signature();
      const proto::ObjectGraph::ConcreteFunction &saved =
          objects.describe(graph);
      const Structure &arguments = saved.canonicalized_input_signature();
      if (arguments.has_none_value())
        trace.inputs.tensors =
            inputsOfGraph(library.get(graph), saved.bound_inputs_size());
      else
        readInputs(trace, arguments, function);
      if (object->has_bare_concrete_function())
        addKeywords(trace.inputs, bare);
      requireFit(trace.inputs.tensors, ports.input_arg(),
                 saved.bound_inputs_size());
      trace.outputs = readOutputs(saved.output_signature());
      requireFit(trace.outputs, ports.output_arg(), 0);
    } catch (const Error &error) {
      trace.problem.emplace(
          text("'", trace.name, "' cannot be called: ", error.what()),
          error.kind());
    }
    function.traces.push_back(std::move(trace));
  }
  return function;
}

std::optional<SavedTrace> SavedFunctions::findTrace(StringRef name) const {
  if (std::optional<SavedFunction> function = find(name))
    return function->onlyTrace();
  if (std::optional<SavedFunction> function =
          find(name.rsplit(kTraceMark).first))
    for (SavedTrace &trace : function->traces)
      if (trace.name == name)
        return std::move(trace);
  return std::nullopt;
}

} // namespace statelift
