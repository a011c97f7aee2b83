// The executor on several threads, with its ready ops taken in random order.
// These tests also run under ThreadSanitizer.

#include "Driver/CompiledSignature.h"
#include "Helpers/Interpreter.h"
#include "Helpers/RandomProgram.h"
#include "IR/Bytecode.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/Parser/Parser.h"

#include <gmock/gmock.h>
#include <random>

namespace statelift::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Tensor number(int32_t value) {
  return host::integerTensor(DType::Int32, {}, value);
}

std::vector<int32_t> numbersOf(ArrayRef<Tensor> tensors) {
  std::vector<int32_t> numbers;
  for (const Tensor &tensor : tensors)
    for (int64_t i = 0; i < tensor.size(); ++i)
      numbers.push_back(static_cast<int32_t>(std::get<int64_t>(tensor.get(i))));
  return numbers;
}

/// A module's @main, with int32 variables v0 to v3.
class Loaded {
public:
  explicit Loaded(const std::string &program)
      : module(parseSourceString<ModuleOp>(program, context.get())) {
    require(bool(module), "the program does not parse");
    environment.options.threads = 4;
    // Each cluster would otherwise cost a compilation.
    environment.specializedShapes = 0;
    for (size_t index = 0; index < kInitialVariables.size(); ++index)
      variables.push_back(&environment.schema.variables.add(
          {text("v", index), {"", DType::Int32, Shape()}}));
    reset();
  }

  void reset() {
    for (auto [variable, value] : llvm::zip(variables, kInitialVariables))
      values.assign(*variable, number(value));
  }

  std::vector<int32_t> call(ArrayRef<int32_t> inputs, uint64_t schedule) {
    environment.options.shuffle = schedule;
    if (!signature)
      signature.emplace(
          [&](MLIRContext &target) {
            return fromBytecode(toBytecode(*module), target);
          },
          environment);
    std::vector<Tensor> outputs(entryOf(*module).getNumResults());
    CancellationToken cancellation(shouldStop);
    signature->call(values, llvm::map_to_vector(inputs, number), outputs,
                    cancellation);
    return numbersOf(outputs);
  }

  std::vector<int32_t> state() {
    return numbersOf(
        llvm::map_to_vector(variables, [&](const Variable *variable) {
          return values.read(*variable).tensor;
        }));
  }

  Environment environment;
  std::unique_ptr<MLIRContext> context = makeContext();
  OwningOpRef<ModuleOp> module;
  std::function<bool()> shouldStop;

private:
  State values{environment.schema};
  std::vector<const Variable *> variables;
  std::optional<CompiledSignature> signature;
};

/// Has @main open v2 and v3, in place of its two arguments that are handles.
void openArguments(ModuleOp module) {
  auto main = module.lookupSymbol<func::FuncOp>("main");
  auto builder = OpBuilder::atBlockBegin(&main.front());
  for (StringRef name : {"v2", "v3"}) {
    Value argument = main.getArgument(0);
    argument.replaceAllUsesWith(tf::VarHandleOp::create(
        builder, main.getLoc(), argument.getType(), builder.getStringAttr(""),
        builder.getStringAttr(name)));
    std::ignore = main.eraseArgument(0);
  }
  module.walk([](tf::VarHandleOp handle) { handle->removeAttr("device"); });
}

/// Sends some numbers through the host and back, and marks some other ops as
/// the lowering would.
void addHostOps(ModuleOp module, unsigned seed) {
  std::mt19937 random(seed);
  module.walk([&](Operation *op) {
    OpBuilder builder(op);
    bool isSum = tf::opName(op) == "AddV2";
    if (isSum && random() % 6 == 0) {
      Type type = op->getOperand(1).getType();
      Type string =
          RankedTensorType::get({}, builder.getType<tf::StringType>());
      Operation *spelled = tf::create(builder, op->getLoc(), "AsString",
                                      op->getOperand(1), string);
      op->setOperand(
          1, tf::create(builder, op->getLoc(), "StringToNumber",
                        spelled->getResults(), type,
                        {{"out_type", TypeAttr::get(builder.getI32Type())}})
                 ->getResult(0));
    } else if ((isSum || isRegionControlFlow(op)) && random() % 16 == 0) {
      op->setAttr(random() % 2 ? kNotStatic : kNeedsValues,
                  builder.getStringAttr("the test says so"));
    }
  });
}

void checkRandomPrograms(ProgramOptions options) {
  for (unsigned seed : llvm::seq(numSeeds() / 8)) {
    std::string program = randomProgram(seed, options);
    SCOPED_TRACE(text("seed ", seed));
    Loaded loaded(program);
    std::vector<int32_t> expected = interpret(*loaded.module, 0);
    openArguments(*loaded.module);
    addHostOps(*loaded.module, seed);
    for (uint64_t schedule : {1, 2, 3}) {
      loaded.reset();
      std::vector<int32_t> actual;
      ASSERT_NO_THROW(actual = loaded.call(kNumbersOfMain, schedule))
          << text(*loaded.module);
      llvm::append_range(actual, loaded.state());
      ASSERT_EQ(actual, expected) << text(*loaded.module);
    }
  }
}

TEST(Executor, SplitProgramsKeepTheirMeaningInAnyOrder) {
  checkRandomPrograms({.liftable = true});
}

TEST(Executor, SoDoThoseWhoseHandlesAreChosenAtRunTime) {
  checkRandomPrograms({.clusters = true});
}

TEST(Executor, SoDoThoseThatAreWrittenAsGraphs) {
  checkRandomPrograms({.graphs = true});
}

/// Trip i adds i to v0, counts the sum modulo 3 in a table, and mixes that
/// count into v1 and a list. It divides by zero if i is `bad`.
constexpr auto kPipeline = R"(
!n = tensor<i32>
!h = tensor<!tf_type.resource<tensor<i32>>>
!t = tensor<!tf_type.resource>
!l = tensor<!tf_type.variant>
func.func @main(%trips: !n, %bad: !n) -> tensor<?xi32> {
  %v0 = "tf.VarHandleOp"() {shared_name = "v0"} : () -> !h
  %v1 = "tf.VarHandleOp"() {shared_name = "v1"} : () -> !h
  %table = "tf.MutableHashTableV2"() {shared_name = "t", key_dtype = i32, value_dtype = i32} : () -> !t
  %0 = "tf.Const"() {value = dense<0> : !n} : () -> !n
  %1 = "tf.Const"() {value = dense<1> : !n} : () -> !n
  %3 = "tf.Const"() {value = dense<3> : !n} : () -> !n
  %any = "tf.Const"() {value = dense<-1> : !n} : () -> !n
  %empty = "tf.EmptyTensorList"(%any, %any) {element_dtype = i32} : (!n, !n) -> !l
  %loop:2 = "tf.WhileRegion"(%0, %empty) ({
  ^entry(%i: !n, %list: !l):
    %go = "tf.Less"(%i, %trips) : (!n, !n) -> tensor<i1>
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^entry(%i: !n, %list: !l):
    "tf.AssignAddVariableOp"(%v0, %i) : (!h, !n) -> ()
    %sum = "tf.ReadVariableOp"(%v0) : (!h) -> !n
    %key = "tf.FloorMod"(%sum, %3) : (!n, !n) -> !n
    %old = "tf.LookupTableFindV2"(%table, %key, %0) : (!t, !n, !n) -> !n
    %count = "tf.AddV2"(%old, %1) : (!n, !n) -> !n
    "tf.LookupTableInsertV2"(%table, %key, %count) : (!t, !n, !n) -> ()
    %gap = "tf.Sub"(%i, %bad) : (!n, !n) -> !n
    %one = "tf.FloorDiv"(%gap, %gap) : (!n, !n) -> !n
    %same = "tf.Mul"(%count, %one) : (!n, !n) -> !n
    "tf.AssignAddVariableOp"(%v1, %same) : (!h, !n) -> ()
    %total = "tf.ReadVariableOp"(%v1) : (!h) -> !n
    %longer = "tf.TensorListPushBack"(%list, %total) : (!l, !n) -> !l
    %next = "tf.AddV2"(%i, %1) : (!n, !n) -> !n
    "tf.Yield"(%next, %longer) : (!n, !l) -> ()
  }) {is_stateless = false} : (!n, !l) -> (!n, !l)
  %totals = "tf.TensorListStack"(%loop#1, %any) {element_dtype = i32} : (!l, !n) -> tensor<?xi32>
  return %totals : tensor<?xi32>
})";

std::vector<int32_t> totalsOfPipeline(int trips) {
  int32_t sum = kInitialVariables[0];
  int32_t total = kInitialVariables[1];
  std::array<int32_t, 3> counts{};
  std::vector<int32_t> totals;
  for (int i = 0; i < trips; ++i)
    totals.push_back(total += ++counts[(sum += i) % 3]);
  return totals;
}

TEST(Executor, OverlappingTripsKeepTheOrderOfEachResource) {
  for (uint64_t schedule = 1; schedule <= 10; ++schedule)
    ASSERT_EQ(Loaded(kPipeline).call({60, -1}, schedule), totalsOfPipeline(60));
}

TEST(Executor, AFailureLeavesVariablesAndTablesAsTheyWere) {
  Loaded loaded(kPipeline);
  std::vector<int32_t> before = loaded.state();
  for (int32_t bad = 0; bad < 30; ++bad) {
    // Trips without end: only the failure can stop them.
    EXPECT_THAT([&] { loaded.call({INT32_MAX, bad}, bad + 1); },
                ThrowsMessage<Error>(HasSubstr("zero")));
    ASSERT_EQ(loaded.state(), before);
  }
  EXPECT_EQ(loaded.call({20, -1}, 1), totalsOfPipeline(20));
}

TEST(Executor, ACancellationIsToldFromOtherFailures) {
  Loaded loaded(kPipeline);
  std::vector<int32_t> before = loaded.state();
  loaded.shouldStop = [] { return true; };
  EXPECT_THROW(loaded.call({INT32_MAX, -1}, 1), Cancelled);
  EXPECT_EQ(loaded.state(), before);
}

/// Two stages that wait for nothing. The first fails from trip `early` on, and
/// the second from trip `late` on.
constexpr auto kTwoFailures = R"(
!n = tensor<i32>
!s = tensor<!tf_type.string>
func.func @main(%early: !n, %late: !n) -> !n {
  %0 = "tf.Const"() {value = dense<0> : !n} : () -> !n
  %1 = "tf.Const"() {value = dense<1> : !n} : () -> !n
  %loop:2 = "tf.WhileRegion"(%0, %0) ({
  ^entry(%i: !n, %sum: !n):
    %go = "tf.GreaterEqual"(%i, %0) : (!n, !n) -> tensor<i1>
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^entry(%i: !n, %sum: !n):
    %left = "tf.Sub"(%early, %i) : (!n, !n) -> !n
    %divisor = "tf.Maximum"(%left, %0) : (!n, !n) -> !n
    %x = "tf.FloorDiv"(%1, %divisor) : (!n, !n) -> !n loc("first")
    %text = "tf.AsString"(%x) : (!n) -> !s
    %length = "tf.StringLength"(%text) : (!s) -> !n
    %holds = "tf.Less"(%i, %late) : (!n, !n) -> tensor<i1>
    %other = "tf.SelectV2"(%holds, %length, %0) : (tensor<i1>, !n, !n) -> !n
    %y = "tf.FloorDiv"(%sum, %other) : (!n, !n) -> !n loc("second")
    %next = "tf.AddV2"(%i, %1) : (!n, !n) -> !n
    "tf.Yield"(%next, %y) : (!n, !n) -> ()
  }) {is_stateless = true} : (!n, !n) -> (!n, !n)
  return %loop#1 : !n
})";

TEST(Executor, TheErrorIsThatOfTheEarliestTrip) {
  Loaded loaded(kTwoFailures);
  for (uint64_t schedule = 1; schedule <= 30; ++schedule) {
    EXPECT_THAT([&] { loaded.call({21, 20}, schedule); },
                ThrowsMessage<Error>(HasSubstr("'second'")));
    EXPECT_THAT([&] { loaded.call({20, 20}, schedule); },
                ThrowsMessage<Error>(HasSubstr("'first'")));
  }
}

/// Asks whether a variable has a value, and then gives it one.
constexpr auto kUnliftable = R"(
!n = tensor<i32>
!h = tensor<!tf_type.resource<tensor<i32>>>
func.func @main(%x: !n) -> (!n, !n) {
  %v = "tf.VarHandleOp"() {container = "", shared_name = "v0"} : () -> !h
  %set = "tf.VarIsInitializedOp"(%v) : (!h) -> tensor<i1>
  "tf.AssignVariableOp"(%v, %x) : (!h, !n) -> ()
  %y = "tf.ReadVariableOp"(%v) : (!h) -> !n
  %flag = "tf.Cast"(%set) : (tensor<i1>) -> !n
  return %y, %flag : !n, !n
})";

TEST(CompiledSignature, ARefusalToLiftLeadsToTheHost) {
  Loaded loaded(kUnliftable);
  EXPECT_THROW(
      WholeProgram(loaded.module->clone(), loaded.environment.schema.variables),
      CannotLift);
  EXPECT_THAT(loaded.call({5}, 1), ::testing::ElementsAre(5, 1));
}

TEST(CompiledSignature, NoOtherErrorOfTheBridgeDoes) {
  Loaded loaded(R"(
    func.func @main() -> tensor<i32> {
      %v = "tf.VarHandleOp"() {container = "", shared_name = "absent"}
          : () -> tensor<!tf_type.resource<tensor<i32>>>
      %y = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<i32>>>) -> tensor<i32>
      return %y : tensor<i32>
    })");
  EXPECT_THAT([&] { loaded.call({}, 1); },
              ThrowsMessage<Error>(HasSubstr("'absent'")));
}

/// Leaves a function that returns nothing, whatever its type says.
struct Faulty : PassWrapper<Faulty, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Faulty)

  void runOnOperation() override {
    entryOf(getOperation()).front().back().setOperands({});
  }
};

TEST(CompiledSignature, APassesBugIsNoRefusal) {
  Loaded loaded(kUnliftable);
  try {
    runPipeline(*loaded.module, [](OpPassManager &passes) {
      passes.addPass(std::make_unique<Faulty>());
    });
    ADD_FAILURE() << "the pipeline does not fail";
  } catch (const Error &error) {
    EXPECT_EQ(dynamic_cast<const CannotLift *>(&error), nullptr);
  }
}

} // namespace
} // namespace statelift::testing
