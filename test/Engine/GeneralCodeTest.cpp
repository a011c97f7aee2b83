// One compile of a function with open sizes serves many calls. Each gets the
// bits of code that is specialized to its sizes, and the values of a function
// in which those are fixed.

#include "Dialect/Registry.h"
#include "Engine/Codegen/CodeCache.h"
#include "Engine/Compilation.h"
#include "Exec/DerivedValues.h"
#include "Lowering/Builder/Builder.h"
#include "Sizes/SizeProgramBuilder.h"

#include <future>
#include <gtest/gtest.h>
#include <random>

namespace statelift::lowering {
namespace {

/// Adds a float32 argument to the function. One of fixed shape is a weight.
using AddInput = function_ref<Expr(const Sizes &)>;
using Program = Exprs (*)(AddInput input, Size m, Size n);
using Sample = std::array<int64_t, 2>;

enum class Mode : uint8_t { General, Specialized, Fixed };

class Code {
public:
  Code(Program program, Sample sample, Mode mode) {
    executable = start(program, sample, mode).finish();
  }

  bool serves(Sample sizes) const {
    std::vector<int64_t> registers;
    return shapes.run(sizes, registers);
  }

  /// Returns all the results' elements, for inputs that follow from `sizes`.
  std::vector<float> call(Sample sizes, int threads = 1) {
    std::vector<int64_t> registers;
    shapes.run(std::span(sizes).first(numOpen), registers);
    std::vector<std::vector<float>> arrays;
    std::vector<void *> addresses;
    for (SizeProgram::Register count : counts) {
      std::vector<float> &array = arrays.emplace_back(registers[count]);
      std::minstd_rand random(arrays.size());
      for (float &element : array)
        element = std::uniform_real_distribution<float>(-1, 1)(random);
      addresses.push_back(array.data());
    }
    exec::Arenas arenas;
    executable->run(addresses, arenas, {threads, derived, sizes});
    std::vector<float> results;
    for (size_t index = derived.size(); index < arrays.size(); ++index)
      llvm::append_range(results, arrays[index]);
    return results;
  }

private:
  /// The context and the space end here, so `finish` must do without them.
  engine::Compilation start(Program program, Sample sample, Mode mode) {
    DialectRegistry registry;
    registerDialects(registry);
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    context.loadAllAvailableDialects();
    SizeSpace space;
    Sizes sizes;
    for (int64_t size : sample)
      sizes.push_back(mode == Mode::Fixed ? size : space.addOpenSize(size, 2));
    numOpen = space.openSizes().size();

    OwningOpRef function = func::FuncOp::create(
        UnknownLoc::get(&context), "main", FunctionType::get(&context, {}, {}));
    Block &block = *function->addEntryBlock();
    Emitter emit(block);
    engine::CompileOptions options{.sharesKernels = mode != Mode::Specialized};
    auto addInput = [&](const Sizes &shape) {
      options.isUnwritten.push_back(shape.isFixed());
      derived.push_back(shape.isFixed() ? &weights.emplace_back() : nullptr);
      return Expr(
          emit, block.addArgument(emit.type(DType::Float32, shape), emit.loc));
    };
    SmallVector<Value> results = parts(program(addInput, sizes[0], sizes[1]));
    func::ReturnOp::create(emit.builder, emit.loc, results);
    function->setType(FunctionType::get(&context, block.getArgumentTypes(),
                                        ValueRange(results).getTypes()));

    SizeProgramBuilder builder;
    for (Value value :
         llvm::concat<Value>(ValueRange(block.getArguments()), results))
      counts.push_back(builder.registerOf(countOf(value)));
    engine::Compilation compilation(*function, options);
    builder.addGuards();
    shapes = std::move(builder.program);
    return compilation;
  }

  size_t numOpen = 0;
  SizeProgram shapes;
  /// The number of elements of each argument, and then of each result.
  std::vector<SizeProgram::Register> counts;
  std::deque<exec::DerivedValues> weights;
  std::vector<exec::DerivedValues *> derived;
  std::optional<exec::Executable> executable;
};

Exprs sums(AddInput input, Size m, Size n) {
  Expr x = input({m, n});
  return {reduceMean(tanh(x), {1}),
          reduceSum(x, {0}),
          reduceSum(x, {0, 1}),
          dot(x, input({n}), {1}, {0}),
          dot(input({m}), x, {0}, {0}),
          reduceSum(input({m, 3, n}), {0, 2}),
          reduceMean(input({m, 64, 32}), {0, 1})};
}

Exprs moves(AddInput input, Size m, Size n) {
  Expr x = input({m, n});
  Expr rows = input({m, 6});
  Expr sizes = x.emitter().vector({m * n, 3, m - n}, DType::Int64);
  return {transpose(x, {1, 0}),
          pad(concat({x, reverse(x, {0, 1})}, 1), 1.5, {1, m}, {n - 2, 0}),
          slice(x, {2, 1}, {m, n}, {1, 3}) + 1,
          reshape(exp(x), {n, m}) * input({m}),
          convert(sizes, DType::Float32),
          take(flatten(x), argSort(x), 0),
          real(fourier(complex(rows, rows), 1, /*inverse=*/false))};
}

Exprs attention(AddInput input, Size m, Size n) {
  Expr x = input({2, m, 32});
  auto heads = [&](Expr rows) {
    Expr projected = dot(rows, input({32, 32}), {2}, {0}) + input({32});
    return transpose(reshape(projected, {2, rows.extent(1), 2, 16}),
                     {0, 2, 1, 3});
  };
  Expr keys = input({2, n, 32});
  Expr scores = matmul(heads(x), heads(keys), false, true) / 16;
  scores = exp(scores - reduceMax(scores, {3}, Keep));
  Expr mixed = matmul(scores / reduceSum(scores, {3}, Keep), heads(keys));
  return {reshape(transpose(mixed, {0, 2, 1, 3}), x.sizes()) + x};
}

Exprs convolutions(AddInput input, Size m, Size n) {
  ConvolutionWindow same{{1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  ConvolutionWindow halving{{2, 2}, {m % 2, n % 2}, {1, 1}, {1, 1}, {1, 1}};
  ConvolutionWindow doubling{{1, 1}, {1, 1}, {2, 2}, {2, 2}, {1, 1}};
  Expr x = convolve(input({1, m, n, 2}), input({3, 3, 2, 4}), same);
  x = convolve(max(x + input({4}), 0), input({3, 3, 4, 8}) / 8, halving);
  return {convolve(x, input({3, 3, 8, 2}), doubling)};
}

/// The steps of one loop have fixed sizes, and those of the other do not.
Exprs recurrences(AddInput input, Size m, Size n) {
  Expr x = input({m, 8});
  Expr w = input({8, 8});
  Emitter &emit = x.emitter();
  auto step = [&](Expr index, const Exprs &carried) -> Exprs {
    Expr state =
        tanh(dynamicSlice(x, {index}, {1, 8}) + matmul(carried[0], w) / 4);
    return {state, dynamicUpdate(carried[1], state, {index})};
  };
  auto batched = [&](Expr, const Exprs &carried) -> Exprs {
    return {tanh(matmul(carried[0], w) / 4 + carried[1]), carried[0]};
  };
  Expr batch = input({n, 8});
  return {emit.repeat(m, {input({1, 8}), x}, step)[1],
          emit.repeat(minSize(m, 5), {batch, batch}, batched)[0]};
}

/// Two independent loops, with products that are large enough to be rewritten.
Exprs bidirectional(AddInput input, Size m, Size) {
  Expr x = input({m, 1, 8});
  Emitter &emit = x.emitter();
  auto direction = [&](Expr sequence) {
    Expr w = input({8, 256});
    Expr u = input({64, 256});
    auto step = [&](Expr index, const Exprs &carried) -> Exprs {
      Expr row = squeeze(dynamicSlice(sequence, {index}, {1, 1, 8}), 0);
      Expr gates = tanh(matmul(row, w) + matmul(carried[0], u) / 16);
      Expr state = sliceAxis(gates, 1, 0, 64) * sliceAxis(gates, 1, 192, 256);
      return {state, dynamicUpdate(carried[1], state, {index})};
    };
    return exp(emit.repeat(
        m, {input({1, 64}), emit.zeros({m, 64}, DType::Float32)}, step)[1]);
  };
  return {direction(x), direction(reverse(x, {0}))};
}

constexpr Sample kCompiled{21, 10};
constexpr Sample kCalls[] = {
    {3, 3}, {16, 37}, {1100, 4}, {5, 1300}, {130, 203}};

void expectToServeAllCalls(Program program) {
  Code general(program, kCompiled, Mode::General);
  for (Sample sizes : kCalls) {
    SCOPED_TRACE(text(sizes[0], " by ", sizes[1]));
    ASSERT_TRUE(general.serves(sizes));
    int64_t numRoutines = engine::numRoutinesMissed();
    std::vector<float> actual = general.call(sizes);
    EXPECT_TRUE(general.call(sizes, /*threads=*/2) == actual);
    EXPECT_EQ(engine::numRoutinesMissed(), numRoutines);
    EXPECT_TRUE(Code(program, sizes, Mode::Specialized).call(sizes) == actual);
    std::vector<float> expected = Code(program, sizes, Mode::Fixed).call(sizes);
    for (auto [first, second] : llvm::zip_equal(actual, expected))
      ASSERT_NEAR(first, second, 1e-3);
  }
}

TEST(GeneralCode, Sums) { expectToServeAllCalls(sums); }
TEST(GeneralCode, Moves) { expectToServeAllCalls(moves); }
TEST(GeneralCode, Attention) { expectToServeAllCalls(attention); }
TEST(GeneralCode, Convolutions) { expectToServeAllCalls(convolutions); }
TEST(GeneralCode, Bidirectional) { expectToServeAllCalls(bidirectional); }
TEST(GeneralCode, Recurrences) { expectToServeAllCalls(recurrences); }

TEST(GeneralCode, RunsOverSizesThatShrinkToNothing) {
  Program inner = [](AddInput input, Size m, Size n) -> Exprs {
    Expr x = input({m, n});
    Expr rest = slice(x, {2, 2}, {m, n});
    return {reduceSum(rest, {0}), reduceSum(rest, {1}),
            pad(exp(rest), 1, {1, 1}, {1, 1})};
  };
  Code general(inner, kCompiled, Mode::General);
  for (Sample sizes : {Sample{2, 2}, {2, 9}, {9, 2}, {3, 3}}) {
    ASSERT_TRUE(general.serves(sizes));
    std::vector<float> expected = Code(inner, sizes, Mode::Fixed).call(sizes);
    EXPECT_EQ(Code(inner, sizes, Mode::Specialized).call(sizes),
              general.call(sizes));
    for (auto [first, second] : llvm::zip_equal(general.call(sizes), expected))
      ASSERT_NEAR(first, second, 1e-5);
  }
}

TEST(GeneralCode, CallsOfDifferentSizesOverlap) {
  Code general(attention, kCompiled, Mode::General);
  std::vector<std::future<bool>> callers;
  for (int64_t size = 3; size < 7; ++size)
    callers.push_back(
        std::async(std::launch::async,
                   [&general, size, expected = general.call({size, 2 * size})] {
                     return llvm::all_of(llvm::seq(100), [&](int) {
                       return general.call({size, 2 * size}) == expected;
                     });
                   }));
  for (std::future<bool> &caller : callers)
    EXPECT_TRUE(caller.get());
}

} // namespace
} // namespace statelift::lowering
