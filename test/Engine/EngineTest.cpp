// The engine's promises: the same bits from shared kernels and from any number
// of threads, few variants of a kernel, and calls that overlap.

#include "Base/Fail.h"
#include "Base/Profile.h"
#include "Dialect/Registry.h"
#include "Engine/Codegen/CodeCache.h"
#include "Engine/Compilation.h"
#include "Exec/DerivedValues.h"
#include "IR/Attributes.h"
#include "mlir/Parser/Parser.h"

#include <future>
#include <gtest/gtest.h>
#include <random>
#include <regex>

namespace statelift::engine {
namespace {

/// A program's text, with a number for each `$M` and `$N`.
std::string withSizes(std::string program, int64_t m, int64_t n) {
  for (size_t at = 0; (at = program.find('$', at)) != std::string::npos;)
    program.replace(at, 2, std::to_string(program[at + 1] == 'M' ? m : n));
  return program;
}

/// A compiled function that has outlived its context, and inputs for it.
class Compiled {
public:
  Compiled(const std::string &program, const CompileOptions &options) {
    executable = start(program, options).finish();
  }

  std::vector<Tensor> call(int threads = 1) {
    std::vector<Tensor> results;
    for (const auto &[dtype, shape] : resultTypes)
      results.emplace_back(dtype, shape);
    SmallVector<void *> addresses;
    for (const Tensor &tensor : llvm::concat<Tensor>(inputs, results))
      addresses.push_back(tensor.data());
    exec::Arenas arenas;
    executable->run(addresses, arenas, {threads, derived});
    return results;
  }

  std::string bits(int threads = 1) {
    std::string all;
    for (const Tensor &result : call(threads))
      all += result.bytes();
    return all;
  }

  std::vector<Tensor> inputs;
  std::vector<exec::DerivedValues *> derived;

private:
  /// The context ends here, so `finish` must do without it.
  Compilation start(const std::string &program, const CompileOptions &options) {
    DialectRegistry registry;
    registerDialects(registry);
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    auto module = parseSourceString<ModuleOp>(program, &context);
    require(module.get() != nullptr, "the program does not parse");
    auto main = module->lookupSymbol<func::FuncOp>("main");
    std::mt19937 random; // NOLINT(bugprone-random-generator-seed)
    for (Value argument : main.getArguments()) {
      Tensor &input = inputs.emplace_back(dtypeOf(argument), shapeOf(argument));
      for (int64_t i = 0; i < input.size(); ++i)
        input.set(i, std::normal_distribution()(random));
    }
    for (Value result : main.front().back().getOperands())
      resultTypes.emplace_back(dtypeOf(result), shapeOf(result));
    return {main, options};
  }

  std::vector<std::pair<DType, Shape>> resultTypes;
  std::optional<exec::Executable> executable;
};

double numberAt(const Tensor &tensor, int64_t index) {
  return std::get<double>(tensor.get(index));
}

/// Sums by rows, by columns and in all, a mean, and two products.
constexpr auto kSums = R"(
!all = tensor<$Mx$Nxf32>
!one = tensor<f32>
!row = tensor<$Nxf32>
!column = tensor<$Mxf32>
func.func @main(%x: !all, %v: !row, %w: tensor<7x$Mxf32>)
    -> (!column, !row, !one, !column, tensor<7x$Nxf32>, !all) {
  %zero = stablehlo.constant dense<0.0> : !one
  %count = stablehlo.constant dense<$N.0> : !column
  %y = stablehlo.tanh %x : !all
  %rows = "stablehlo.reduce"(%y, %zero) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: !one, %b: !one):
    %c = stablehlo.add %a, %b : !one
    stablehlo.return %c : !one
  }) : (!all, !one) -> !column
  %means = stablehlo.divide %rows, %count : !column
  %columns = "stablehlo.reduce"(%x, %zero) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: !one, %b: !one):
    %c = stablehlo.add %a, %b : !one
    stablehlo.return %c : !one
  }) : (!all, !one) -> !row
  %total = "stablehlo.reduce"(%x, %zero) <{dimensions = array<i64: 0, 1>}> ({
  ^bb0(%a: !one, %b: !one):
    %c = stablehlo.add %a, %b : !one
    stablehlo.return %c : !one
  }) : (!all, !one) -> !one
  %xv = "stablehlo.dot_general"(%x, %v) <{dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}>
      : (!all, !row) -> !column
  %wx = "stablehlo.dot_general"(%w, %x) <{dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}>
      : (tensor<7x$Mxf32>, !all) -> tensor<7x$Nxf32>
  return %means, %columns, %total, %xv, %wx, %y
      : !column, !row, !one, !column, tensor<7x$Nxf32>, !all
})";

/// Squashes a vector `$M` times, and fails on the trip that `%bad` names.
constexpr auto kLoop = R"(
!i = tensor<i32>
!v = tensor<$Nxf32>
func.func @main(%x: !v, %bad: !i) -> !v {
  %zero = stablehlo.constant dense<0> : !i
  %one = stablehlo.constant dense<1> : !i
  %trips = stablehlo.constant dense<$M> : !i
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : !i, !v
  cond {
    %more = stablehlo.compare LT, %i, %trips : (!i, !i) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : !i
    %ok = stablehlo.compare NE, %next, %bad : (!i, !i) -> tensor<i1>
    statelift.check %ok, "trip {} is bad" (%next : !i) : tensor<i1>
    %sum = stablehlo.add %v, %x : !v
    %squashed = stablehlo.tanh %sum : !v
    stablehlo.return %next, %squashed : !i, !v
  }
  return %r#1 : !v
})";

/// Sets an element of a large variable on each of four trips. It fails on the
/// trip that `%bad` names, and has one check in the loop and one ahead of it.
constexpr auto kGuessing = R"(
!i = tensor<i64>
!v = tensor<300000xf32>
func.func @main(%v: !v {tf.aliasing_output = 0}, %bad: !i) -> !v {
  %zero = stablehlo.constant dense<0> : !i
  %one = stablehlo.constant dense<1> : !i
  %trips = stablehlo.constant dense<4> : !i
  %mark = stablehlo.constant dense<7.0> : tensor<1xf32>
  %fits = stablehlo.compare NE, %bad, %zero : (!i, !i) -> tensor<i1>
  statelift.check %fits, "" (%bad : !i) {ahead} : tensor<i1>
  %r:2 = stablehlo.while(%i = %zero, %old = %v) : !i, !v
  cond {
    %more = stablehlo.compare LT, %i, %trips : (!i, !i) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %ok = stablehlo.compare NE, %i, %bad : (!i, !i) -> tensor<i1>
    statelift.check %ok, "" (%i : !i) {within} : tensor<i1>
    %new = stablehlo.dynamic_update_slice %old, %mark, %i : (!v, tensor<1xf32>, !i) -> !v
    %next = stablehlo.add %i, %one : !i
    stablehlo.return %next, %new : !i, !v
  }
  return %r#1 : !v
})";

/// Scales the rows of `%x` by a function of `%variance`.
constexpr auto kScaling = R"(
!all = tensor<$Mx$Nxf32>
!row = tensor<$Nxf32>
func.func @main(%x: !all, %variance: !row) -> !all {
  %scale = stablehlo.rsqrt %variance : !row loc("scale")
  %rows = stablehlo.broadcast_in_dim %scale, dims = [1] : (!row) -> !all
  %y = stablehlo.multiply %x, %rows : !all
  return %y : !all
})";

constexpr std::pair<int64_t, int64_t> kSizes[] = {
    {0, 5},   {3, 0},    {1, 1},     {2, 7},    {6, 8},     {9, 45},
    {70, 33}, {1100, 3}, {2, 40000}, {5, 1000}, {1500, 203}};

/// The program, with the check that has the attribute `check` made a guess.
std::string withGuess(std::string program, const std::string &check) {
  return program.replace(program.find("{" + check) + 1, check.size(),
                         "statelift.guess = array<i64: 1, 1, 0, 0>");
}

TEST(Engine, AWrongGuessLeavesALargeVariableAsItWas) {
  Compiled loop(withGuess(kGuessing, "within"), {});
  Tensor before = loop.inputs[0].clone();
  loop.inputs[1].set(0, int64_t{3});
  EXPECT_THROW(loop.call(), exec::WrongGuess);
  EXPECT_TRUE(loop.inputs[0].bytes() == before.bytes());
  loop.inputs[1].set(0, int64_t{9});
  loop.call();
  EXPECT_EQ(numberAt(loop.inputs[0], 3), 7);
}

TEST(Engine, ALargeVariableIsWrittenInPlaceAfterTheLastGuess) {
  Compiled loop(withGuess(kGuessing, "ahead"), {});
  loop.inputs[1].set(0, int64_t{3});
  EXPECT_THROW(loop.call(), Error);
  EXPECT_EQ(numberAt(loop.inputs[0], 2), 7);
}

TEST(Engine, SumsAreRight) {
  for (auto [m, n] : kSizes) {
    Compiled sums(withSizes(kSums, m, n), {});
    std::vector<Tensor> results = sums.call(2);
    double total = 0;
    for (int64_t j = 0; j < n; ++j) {
      double column = 0;
      double product = 0;
      for (int64_t i = 0; i < m; ++i) {
        double x = numberAt(sums.inputs[0], i * n + j);
        column += x;
        product += x * numberAt(sums.inputs[2], 6 * m + i);
      }
      ASSERT_NEAR(numberAt(results[1], j), column, 1e-3);
      ASSERT_NEAR(numberAt(results[4], 6 * n + j), product, 1e-3);
      total += column;
    }
    EXPECT_NEAR(numberAt(results[2], 0), total, 1e-2);
  }
}

TEST(Engine, BitsDependOnNeitherSharingNorThreads) {
  for (auto [m, n] : kSizes) {
    for (const char *program : {kSums, kLoop}) {
      Compiled own(withSizes(program, m, n), {});
      Compiled shared(withSizes(program, m, n), {.sharesKernels = true});
      if (program == kLoop)
        for (Compiled *loop : {&own, &shared})
          loop->inputs[1].set(0, int64_t{-1});
      std::string expected = own.bits();
      EXPECT_TRUE(own.bits(3) == expected) << m << 'x' << n;
      EXPECT_TRUE(shared.bits() == expected) << m << 'x' << n;
      EXPECT_TRUE(shared.bits(2) == expected) << m << 'x' << n;
    }
  }
}

TEST(Engine, ASweepOfSizesCompilesFewKernels) {
  int64_t before = numRoutinesMissed();
  for (int64_t size = 0; size <= 2000; size += size < 100 ? 1 : 7)
    Compiled(withSizes(kSums, size, 4), {.sharesKernels = true}).call();
  EXPECT_LT(numRoutinesMissed() - before, 35);
}

TEST(Engine, AFailedCheckInALoopNamesItsWitness) {
  for (bool shares : {false, true}) {
    Compiled loop(withSizes(kLoop, 9, 4), {shares});
    loop.inputs[1].set(0, int64_t{6});
    try {
      loop.call();
      ADD_FAILURE();
    } catch (const Error &error) {
      EXPECT_STREQ(error.what(), "trip 6 is bad");
    }
    loop.inputs[1].set(0, int64_t{10});
    EXPECT_NO_THROW(loop.call());
  }
}

TEST(Engine, CallsAndCompilationsOverlap) {
  std::string program = withSizes(kLoop, 2000, 300);
  Compiled common(program, {});
  common.inputs[1].set(0, int64_t{-1});
  std::string expected = common.bits();
  std::vector<std::future<bool>> callers;
  for (int64_t caller = 0; caller < 4; ++caller)
    callers.push_back(std::async(std::launch::async, [&, caller] {
      Compiled(withSizes(kSums, 11, 12 + caller), {caller % 2 == 0}).call();
      return llvm::all_of(llvm::seq(50),
                          [&](int) { return common.bits() == expected; });
    }));
  for (std::future<bool> &caller : callers)
    EXPECT_TRUE(caller.get());
}

TEST(Engine, AValueIsDerivedOnceForAllShapesAndAgainAfterAWrite) {
  Profile profile;
  auto numDerivations = [&] {
    std::string report = profile.report();
    std::smatch match;
    std::regex_search(report, match, std::regex("([0-9]+) +rsqrt"));
    return match.str(1);
  };
  exec::DerivedValues derived;
  Tensor variance(DType::Float32, {64});
  std::vector<Compiled> shapes;
  for (int64_t rows : {2, 9, 40}) {
    Compiled &scaling =
        shapes.emplace_back(withSizes(kScaling, rows, 64),
                            CompileOptions{.sharesKernels = rows > 2,
                                           .isUnwritten = {false, true},
                                           .profile = &profile});
    scaling.inputs[1] = variance;
    scaling.derived = {nullptr, &derived};
  }
  for (int root : {1, 2}) {
    derived.forget();
    std::ranges::fill(variance.as<float>(), root * root);
    for (Compiled &scaling : shapes)
      EXPECT_EQ(numberAt(scaling.call()[0], 70),
                numberAt(scaling.inputs[0], 70) / root);
    EXPECT_EQ(numDerivations(), std::to_string(root));
  }
}

TEST(Engine, AProfileNamesTheKernels) {
  Profile profile;
  Compiled(withSizes(kSums, 5, 9), {.profile = &profile}).call();
  for (const char *kind : {"tanh", "reduce", "dot_general"})
    EXPECT_NE(profile.report().find(kind), std::string::npos) << kind;
}

} // namespace
} // namespace statelift::engine
