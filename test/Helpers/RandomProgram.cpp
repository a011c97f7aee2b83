// Variables are few, so that handles often alias, and functions are drawn from
// a pool for each signature, so that they often have several callers.

#include "Helpers/RandomProgram.h"

#include "Helpers/ProgramText.h"

#include <random>

namespace statelift::testing {
namespace {

constexpr auto kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
constexpr auto kDevice = R"({device = "tpu"})";
constexpr auto kStateful = "is_stateless = false";
constexpr int kMaxDepth = 3;

enum class Role { Plain, Pure, Condition, Body };

class Generator {
public:
  Generator(unsigned seed, ProgramOptions options)
      : random(seed), options(options) {}

  std::string module() {
    Values arguments = fresh("hhnn");
    Scope scope;
    scope.add(arguments);
    for (int i = 0; i != 3; ++i)
      scope.add({open(scope, text("v", below(2)))});
    scope.add({identity(scope)});
    for (int parts = 1 + below(2); parts != 0; --parts) {
      if (!options.liftable)
        statements(scope, below(3));
      if (options.clusters)
        cluster(scope);
      else
        statements(scope, 4);
    }
    define("@main", arguments, scope, {digest(scope)});
    return kTypeAliases + functions;
  }

private:
  // The standard distributions differ among libraries, but a seed must give the
  // same program everywhere.
  int below(size_t bound) { return static_cast<int>(random() % bound); }
  bool oneIn(int count) { return below(count) == 0; }

  Values fresh(const Types &types) {
    Values values;
    for (char type : types)
      values.push_back(text('%', type, nextName++));
    return values;
  }

  std::string pick(Scope &scope, char type) {
    const Values &values = scope.visible[type];
    return values[below(values.size())];
  }

  Values pick(Scope &scope, const Types &types) {
    Values values;
    for (char type : types)
      values.push_back(pick(scope, type));
    return values;
  }

  /// Writes an op in generic form. `rest` is its regions and attributes.
  Values emit(Scope &scope, const std::string &name, const Values &operands,
              const Types &types, const std::string &rest = "") {
    Values results = fresh(types);
    scope.code += text(list(results), results.empty() ? "\"" : " = \"", name,
                       "\"(", list(operands), ") ", rest, " : (",
                       spell(typesOf(operands)), ") -> (", spell(types), ")\n");
    return results;
  }

  std::string constant(Scope &scope, int value) {
    return emit(scope, "tf.Const", {}, "n",
                text("{value = dense<", value, "> : !n}"))[0];
  }

  std::string open(Scope &scope, const std::string &name) {
    return emit(scope, "tf.VarHandleOp", {}, "h",
                text(R"({container = "", device = "tpu", shared_name = ")",
                     name, "\"}"))[0];
  }

  std::string identity(Scope &scope) {
    return emit(scope, "tf.Identity", pick(scope, "h"), "h", kDevice)[0];
  }

  /// Emits 31 * a + b, which changes if either operand does.
  std::string mix(Scope &scope, const std::string &a, const std::string &b) {
    std::string scaled =
        emit(scope, "tf.Mul", {a, constant(scope, 31)}, "n")[0];
    return emit(scope, "tf.AddV2", {scaled, b}, "n")[0];
  }

  /// Emits a number that depends on the latest values, so that a wrong read
  /// changes the result.
  std::string digest(Scope &scope) {
    std::string result = pick(scope, 'n');
    llvm::ArrayRef<std::string> numbers = scope.visible['n'];
    for (const std::string &number : numbers.take_back(scope.depth ? 2 : 12))
      result = mix(scope, result, number);
    return result;
  }

  std::string remainder(Scope &scope, int divisor) {
    return emit(scope, "tf.FloorMod",
                {pick(scope, 'n'), constant(scope, divisor)}, "n")[0];
  }

  std::string read(Scope &scope, const std::string &handle) {
    return emit(scope, "tf.ReadVariableOp", {handle}, "n")[0];
  }

  void assign(Scope &scope, const Values &handleAndValue) {
    emit(scope, "tf.AssignVariableOp", handleAndValue, "");
  }

  void statements(Scope &scope, int count) {
    while (count--) {
      if (options.executes && oneIn(6))
        execute(scope);
      else if (scope.depth < kMaxDepth &&
               below(kMaxDepth + 2) > scope.depth + 1)
        compound(scope);
      else
        simple(scope);
    }
  }

  void simple(Scope &scope) {
    int kind = below(8);
    if (kind < 3)
      scope.add({read(scope, pick(scope, 'h'))});
    else if (kind < 5)
      assign(scope, {pick(scope, 'h'), digest(scope)});
    else if (kind < 7)
      update(scope, pick(scope, 'h'));
    else
      scope.add({identity(scope)});
  }

  void update(Scope &scope, const std::string &handle) {
    std::string old = read(scope, handle);
    assign(scope, {handle, mix(scope, old, pick(scope, 'n'))});
  }

  void compound(Scope &scope) {
    int kind = below(options.graphs ? 11 : 8);
    if (options.clusters && !options.liftable && scope.depth && oneIn(4))
      cluster(scope);
    else if (kind < 1)
      withOwnHandle(scope);
    else if (kind < 3)
      call(scope);
    else if (kind < 6)
      branch(scope);
    else
      loop(scope);
  }

  /// Uses a handle that is made here, and that no enclosing region yields.
  void withOwnHandle(Scope &scope) {
    Scope inner = scope.nested();
    bool isLocal = options.liftable || oneIn(2);
    std::string handle =
        open(inner, isLocal ? kAnonymous : text("v", below(2)));
    if (isLocal)
      assign(inner, {handle, pick(inner, 'n')});
    inner.visible['h'] = {handle, pick(inner, 'h')};
    statements(inner, 3);
    scope.add({read(inner, handle)});
    scope.code += inner.code;
  }

  Types someHandles() { return Types(1 + below(3), 'h'); }
  Types someResults() { return oneIn(3) ? "nh" : "n"; }

  void call(Scope &scope) {
    Types handles = someHandles();
    // A loop's body may have other callers too.
    bool callsBody = oneIn(4);
    Types inputs = (callsBody ? "nn" : "n") + handles;
    Types results = callsBody ? inputs : someResults();
    std::string callee =
        function(scope, callsBody ? Role::Body : Role::Plain, inputs, results);
    bool isPlain = oneIn(3);
    scope.add(emit(scope, isPlain ? "func.call" : "tf.StatefulPartitionedCall",
                   pick(scope, inputs), results,
                   text(isPlain ? "{callee = " : "{f = ", callee, "}")));
  }

  void branch(Scope &scope) {
    bool isIf = oneIn(2);
    bool hasRegions = oneIn(2);
    std::string name = isIf ? "tf.If" : "tf.Case";
    // An index may be out of range, and tf.If takes any number as a predicate.
    Values operands{remainder(scope, isIf ? 2 : 4)};
    if (isIf && (hasRegions || oneIn(2)))
      operands = emit(scope, "tf.ToBool", operands, "b");
    Types inputs = hasRegions ? "" : "n" + someHandles();
    Types results = someResults();
    llvm::append_range(operands, pick(scope, inputs));

    Values parts;
    for (int count = isIf ? 2 : 1 + below(3); count != 0; --count)
      parts.push_back(hasRegions
                          ? region(scope, Role::Plain, "", results)
                          : function(scope, Role::Plain, inputs, results));
    std::string rest = hasRegions ? text("(", list(parts), ") {")
                       : isIf     ? text("{then_branch = ", parts[0],
                                         ", else_branch = ", parts[1], ", ")
                                  : text("{branches = [", list(parts), "], ");
    scope.add(emit(scope, hasRegions ? name + "Region" : name, operands,
                   results, text(rest, kStateful, "}")));
  }

  /// The first value that a loop carries counts its trips down.
  void loop(Scope &scope) {
    bool hasRegions = oneIn(options.graphs ? 5 : 2);
    Types types = "nn" + (hasRegions && oneIn(2) ? "" : someHandles());
    Values operands = pick(scope, types);
    operands[0] = oneIn(2) ? constant(scope, 3) : remainder(scope, 4);
    // A scope's first handles tend to be distinct variables, so that each gets
    // its own chain.
    if (!oneIn(3))
      llvm::copy(
          llvm::ArrayRef(scope.visible['h']).take_front(types.size() - 2),
          operands.begin() + 2);
    auto part = hasRegions ? &Generator::region : &Generator::function;
    std::string cond = (this->*part)(scope, Role::Condition, types, "b");
    std::string body = (this->*part)(scope, Role::Body, types, types);
    std::string rest = hasRegions
                           ? text("(", cond, ", ", body, ") {")
                           : text("{cond = ", cond, ", body = ", body, ", ");
    scope.add(emit(scope, hasRegions ? "tf.WhileRegion" : "tf.While", operands,
                   types, text(rest, kStateful, "}")));
  }

  void cluster(Scope &scope) {
    // An outermost cluster does not count towards the depth, so that loops can
    // nest in it.
    Scope inner{scope.visible, scope.depth ? scope.depth + 1 : 0};
    statements(inner, scope.depth ? 2 : 4);
    emit(inner, "tf_device.return", {digest(inner)}, "");
    scope.add(emit(scope, "tf_device.cluster", {}, "n",
                   text("({\n", inner.code, "})")));
  }

  /// Emits reads, a compiled program and assignments, with unrelated accesses
  /// between them.
  void execute(Scope &scope) {
    auto interfere = [&] { statements(scope, oneIn(4)); };
    Values handles = pick(scope, someHandles());
    Values operands = pick(scope, "n");
    for (const std::string &handle : handles) {
      operands.push_back(read(scope, handle));
      if (oneIn(4))
        scope.add({operands.back()});
      interfere();
    }
    Types types = typesOf(operands);
    Values results;
    if (oneIn(2)) {
      results = emit(
          scope, "statelift.execute", operands, types,
          text("{callee = ", function(scope, Role::Pure, types, types), "}"));
    } else {
      operands.push_back(emit(scope, "tf.Const", {}, "k",
                              R"({value = dense<"key"> : !k})")[0]);
      Scope inner;
      emit(inner, "tf_device.return",
           emit(inner, "tf.TPUExecute", operands, types), "");
      results = emit(scope, "tf_device.launch", {}, types,
                     text("({\n", inner.code, "}) ", kDevice));
    }
    for (auto [handle, result] : llvm::zip(handles, results)) {
      interfere();
      if (!oneIn(4))
        assign(scope, {oneIn(4) ? pick(scope, 'h') : handle, result});
    }
    scope.add({results.back()});
  }

  /// Writes the block of a region or a function, and returns what it yields.
  Values fill(Scope &scope, Role role, const Values &arguments,
              const Types &results) {
    scope.add(arguments);
    if (role != Role::Pure)
      statements(scope, role == Role::Condition ? below(2) : 1 + below(3));
    if (role == Role::Condition)
      return emit(scope, "tf.Less", {constant(scope, 0), arguments[0]}, "b");
    Values yielded;
    for (auto [index, type] : llvm::enumerate(results)) {
      if (role == Role::Body && index == 0)
        yielded =
            emit(scope, "tf.Sub", {arguments[0], constant(scope, 1)}, "n");
      else if (type == 'n')
        yielded.push_back(digest(scope));
      else
        yielded.push_back(role == Role::Body && !oneIn(8) ? arguments[index]
                                                          : pick(scope, 'h'));
    }
    // The handles of a loop may trade places from trip to trip.
    if (role == Role::Body && yielded.size() > 3 && oneIn(4))
      std::swap(yielded[2], yielded[3]);
    return yielded;
  }

  std::string region(const Scope &outer, Role role, const Types &inputs,
                     const Types &results) {
    Scope scope = outer.nested();
    Values arguments = fresh(inputs);
    emit(scope, "tf.Yield", fill(scope, role, arguments, results), "");
    return text("{\n^entry(", declare(arguments), "):\n", scope.code, "}");
  }

  std::string function(const Scope &caller, Role role, const Types &inputs,
                       const Types &results) {
    // Callees are deeper than their callers, so nothing recurses.
    Scope scope{.depth = caller.depth + 1};
    Values &pool = pools[{scope.depth, role, inputs, results}];
    if (!pool.empty() && !oneIn(3))
      return pool[below(pool.size())];
    Values arguments = fresh(inputs);
    Values yielded = fill(scope, role, arguments, results);
    pool.push_back(text("@f", nextName++));
    define("private " + pool.back(), arguments, scope, yielded);
    return pool.back();
  }

  void define(const std::string &name, const Values &arguments, Scope &scope,
              Values yielded) {
    Types types = typesOf(yielded);
    if (options.graphs) {
      Values outputs = fresh(types);
      Values results = fresh(types);
      scope.code = text(
          list(results), " = tf_executor.graph {\n", list(outputs),
          ", %done = tf_executor.island {\n", scope.code, "tf_executor.yield ",
          withTypes(yielded), "\n}\ntf_executor.fetch ", list(outputs),
          ", %done : ", spell(types), ", !tf_executor.control\n}\n");
      yielded = results;
    }
    functions += text("func.func ", name, "(",
                      declare(arguments, R"( {tf.device = "tpu"})"), ") -> (",
                      spell(types), ") {\n", scope.code, "func.return ",
                      withTypes(yielded), "\n}\n");
  }

  std::mt19937 random;
  ProgramOptions options;
  int nextName = 0;
  std::map<std::tuple<int, Role, Types, Types>, Values> pools;
  std::string functions;
};

} // namespace

unsigned numSeeds() {
  const char *count = std::getenv("STATELIFT_SEEDS");
  return count ? std::stoul(count) : 250;
}

std::string randomProgram(unsigned seed, ProgramOptions options) {
  return Generator(seed, options).module();
}

} // namespace statelift::testing
