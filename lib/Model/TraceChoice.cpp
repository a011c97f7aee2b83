// A function that tf.saved_model.load gives runs the first trace that its
// arguments fit exactly, or else the first that they fit once numbers and lists
// are converted to tensors. We choose the same one. Where TensorFlow would
// raise, we go on to the casts that a signature allows.

#include "Model/TraceChoice.h"

#include "Base/PartialShape.h"
#include "Text/Choices.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

/// How well the arguments fit a trace, from the best to the worst.
enum class Fit : uint8_t {
  Exact,
  /// A literal becomes a tensor.
  Converted,
  /// An array is cast to another width or stands for a Python value, or an
  /// argument is left out that has no default.
  Widened,
  /// Any other cast that loses nothing but precision, or an alias.
  Loose,
};

/// Orders the kinds of dtype, so that each holds the values of those before it.
int rankOfKind(DType dtype) {
  if (dtype == DType::Bool)
    return 0;
  return isInteger(dtype) ? 1 : isFloat(dtype) ? 2 : 3;
}

bool isPartOf(StringRef leaf, StringRef parameter) {
  return leaf.consume_front(parameter) && (leaf.empty() || leaf[0] == '.');
}

Tensor itemOf(const Tensor &list, int64_t index) {
  int64_t bytes = list.byteSize() / list.shape()[0];
  return Tensor(list.dtype(), ArrayRef(list.shape()).drop_front(),
                list.data() + index * bytes)
      .clone();
}

/// Fits the arguments of one call to one trace.
class Match {
public:
  Match(const SavedFunction &function, const SavedTrace &trace,
        const NamedTensors &values, const std::set<std::string> &literals)
      : function(function), trace(trace) {
    for (const auto &[name, value] : values)
      give(name, {value, literals.contains(name)});
    addDefaults();
    for (const TensorSpec &spec : trace.inputs.tensors)
      takeTensor(spec);
    for (const auto &[name, value] : trace.inputs.values)
      takeValue(name, value);
    if (!left.empty())
      refuseUnknown(left.begin()->first, left.begin()->second);
  }

  Fit fit = Fit::Exact;
  /// Why the arguments do not fit, or "" if they do.
  std::string mismatch;
  NamedTensors inputs;

private:
  struct Argument {
    Tensor value;
    bool isLiteral;
    bool isDefault = false;
  };

  void worsen(Fit to) { fit = std::max(fit, to); }

  void refuse(const auto &...reason) {
    if (mismatch.empty())
      mismatch = text(reason...);
  }

  bool hasLeaf(const std::string &name) const {
    return trace.inputs.values.contains(name) ||
           std::ranges::count(trace.inputs.tensors, name, &TensorSpec::name);
  }

  /// Whether the trace takes `list` item by item, as it does if it was given a
  /// Python list and not a tensor.
  bool hasItemsOf(const std::string &name, const Tensor &list) const {
    if (!list || list.shape().empty() || list.size() == 0)
      return false;
    std::string last = text(name, ".", list.shape()[0] - 1);
    auto isInLast = [&](StringRef leaf) { return isPartOf(leaf, last); };
    return llvm::any_of(llvm::make_first_range(trace.inputs.values),
                        isInLast) ||
           std::ranges::any_of(trace.inputs.tensors, isInLast,
                               &TensorSpec::name);
  }

  void refuseUnknown(const std::string &name, const Argument &argument) {
    if (argument.isDefault)
      return refuse("it needs another value for '", name,
                    "' than its default, ", describeValue(argument.value));
    std::vector<std::string> names;
    for (const TensorSpec &spec : trace.inputs.tensors)
      names.push_back(spec.name);
    llvm::append_range(names, llvm::make_first_range(trace.inputs.values));
    refuse("it has no input '", name, "'; ",
           offerChoices(name, names, "inputs"));
  }

  void give(const std::string &name, const Argument &argument) {
    auto alias = trace.inputs.aliases.find(name);
    bool isLeaf = hasLeaf(name);
    if (!isLeaf && argument.isLiteral && hasItemsOf(name, argument.value)) {
      for (int64_t index : llvm::seq(argument.value.shape()[0]))
        give(text(name, ".", index), {itemOf(argument.value, index), true});
      return;
    }
    if (!isLeaf && alias == trace.inputs.aliases.end())
      return refuseUnknown(name, argument);
    if (!isLeaf)
      worsen(Fit::Loose);
    const std::string &leaf = isLeaf ? name : alias->second;
    if (!left.try_emplace(leaf, argument).second)
      refuse("the input '", leaf, "' is given twice");
  }

  /// A parameter takes its default only if no part of it is given.
  void addDefaults() {
    for (const auto &[parameter, leaves] : trace.defaults)
      if (llvm::none_of(llvm::make_first_range(left), [&](StringRef leaf) {
            return isPartOf(leaf, parameter);
          }))
        for (const auto &[name, value] : leaves)
          left.try_emplace(name, value, /*isLiteral=*/true, /*isDefault=*/true);
  }

  void takeTensor(const TensorSpec &spec) {
    auto argument = left.extract(spec.name);
    if (argument.empty() || !argument.mapped().value)
      return refuse("it needs the input '", spec.name, "', a ", toString(spec));
    const auto &[value, isLiteral, isDefault] = argument.mapped();
    if (!spec.admits(value.shape()))
      return refuse("the input '", spec.name, "' must be ", toString(spec),
                    ", but it has the shape ", value.shape());
    inputs[spec.name] = value;
    int rise = rankOfKind(spec.dtype) - rankOfKind(value.dtype());
    if (isLiteral)
      worsen(rise >= 0 || value.size() == 0 ? Fit::Converted : Fit::Loose);
    else if (value.dtype() != spec.dtype)
      worsen(rise == 0 ? Fit::Widened : Fit::Loose);
  }

  void takeValue(const std::string &name, const Tensor &wanted) {
    auto argument = left.extract(name);
    if (!argument.empty()) {
      const Argument &given = argument.mapped();
      if (!areEqualValues(given.value, wanted))
        refuse("it is for ", name, "=", describeValue(wanted), ", and not ",
               given.isDefault ? "the default, " : "",
               describeValue(given.value));
      else if (given.value && !given.isLiteral)
        worsen(Fit::Widened);
      return;
    }
    worsen(Fit::Widened);
    auto agrees = [&](const SavedTrace &other) {
      auto own = other.inputs.values.find(name);
      return own != other.inputs.values.end() &&
             areEqualValues(own->second, wanted);
    };
    if (wanted && wanted.size() != 0 && !llvm::all_of(function.traces, agrees))
      refuse("it needs ", name, "=", describeValue(wanted));
  }

  const SavedFunction &function;
  const SavedTrace &trace;
  /// The arguments that no input has taken yet.
  std::map<std::string, Argument> left;
};

/// Throws unless the parts of the sparse and ragged tensors give them the
/// shapes that the trace was made for.
void requireCompositeShapes(const Leaves &wanted, const NamedTensors &inputs) {
  auto sizesIn = [&](const std::string &name) {
    auto part = inputs.find(name);
    if (part == inputs.end())
      return Shape();
    Tensor wide = convertFaithfully(part->second, DType::Int64);
    return Shape(wide.as<int64_t>().begin(), wide.as<int64_t>().end());
  };
  for (const auto &[name, shape] : wanted.denseShapes)
    require(areCompatible(shape, sizesIn(name)), "the input '", name,
            "' must fit ", shape, ", but it is ", sizesIn(name));
  for (const auto &[name, length] : wanted.rowLengths)
    for (auto [row, start] : llvm::enumerate(sizesIn(name)))
      require(std::cmp_equal(start, row * length), "the rows of '", name,
              "' must have the length ", length);
}

/// Casts the inputs and checks their values, or records in `match` why they do
/// not fit.
void cast(const SavedTrace &trace, Match &match) {
  try {
    for (const TensorSpec &spec : trace.inputs.tensors)
      if (Tensor &input = match.inputs[spec.name]; input.dtype() != spec.dtype)
        input = spec.fit(input, text("the input '", spec.name, "'"));
    requireCompositeShapes(trace.inputs, match.inputs);
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::BadInput)
      throw;
    match.mismatch = error.what();
  }
}

[[noreturn]] void refuseCall(const SavedFunction &function,
                             ArrayRef<Match> matches) {
  if (function.traces.size() <= 1) {
    const SavedTrace &trace =
        matches.empty() ? function.onlyTrace() : function.traces[0];
    if (trace.problem)
      throw Error(*trace.problem);
    fail("the call does not fit the function '", function.path,
         "': ", matches[0].mismatch);
  }
  constexpr size_t kMaxShown = 20;
  std::string reasons;
  for (auto [trace, match] :
       llvm::zip(function.traces, matches.take_front(kMaxShown)))
    reasons += trace.problem
                   ? text("\n  ", trace.problem->what())
                   : text("\n  ", trace.name, "(", describeArguments(trace),
                          "): ", match.mismatch);
  fail("the call fits none of the ", matches.size(), " traces of '",
       function.path, "':", reasons);
}

} // namespace

const SavedTrace &chooseTrace(const SavedFunction &function,
                              NamedTensors &values,
                              const std::set<std::string> &literals) {
  std::vector<Match> matches;
  matches.reserve(function.traces.size());
  for (const SavedTrace &trace : function.traces)
    matches.emplace_back(function, trace, values, literals);
  for (Fit fit : {Fit::Exact, Fit::Converted, Fit::Widened, Fit::Loose}) {
    for (auto [trace, match] : llvm::zip(function.traces, matches)) {
      if (match.fit != fit || !match.mismatch.empty())
        continue;
      cast(trace, match);
      if (match.mismatch.empty()) {
        values = std::move(match.inputs);
        return trace;
      }
    }
  }
  refuseCall(function, matches);
}

} // namespace statelift
