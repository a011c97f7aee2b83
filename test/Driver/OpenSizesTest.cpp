// Random programs on a matrix of open shape, at many sizes. The reference is
// the evaluator, on a lowering in which every size is fixed.

#include "Driver/Module.h"
#include "Evaluator/Evaluator.h"
#include "Helpers/ModelFile.h"
#include "Helpers/RandomProgram.h"
#include "llvm/ADT/StringExtras.h"

#include <gtest/gtest.h>
#include <random>

namespace statelift::testing {
namespace {

/// Writes a function from one matrix to another, whose steps suit any shape.
class MatrixProgram {
public:
  explicit MatrixProgram(unsigned seed) : random(seed) {
    std::string x = "%x";
    for (int step = 0; step < 5; ++step)
      x = transform(x);
    source = text("func.func @main(%x: !f) -> !f {\n", body, "  return ", x,
                  " : !f\n}");
    source.insert(0, "!f = tensor<?x?xf32>\n!i = tensor<*xi32>\n");
  }

  std::string source;

private:
  using Values = std::initializer_list<std::string>;

  /// A value's name starts with the letter of its type, but for the argument's.
  std::string op(char type, StringRef name, Values operands,
                 StringRef attributes = "") {
    std::string result = text("%", type, numValues++);
    auto typeOf = [](const std::string &value) {
      return value[1] == 'i' ? "!i" : value[1] == 'u' ? "tensor<*xf32>" : "!f";
    };
    body += text("  ", result, " = \"tf.", name, "\"(",
                 llvm::join(operands, ", "), ") {", attributes, "} : (",
                 llvm::join(llvm::map_range(operands, typeOf), ", "), ") -> ",
                 typeOf(result), "\n");
    return result;
  }

  std::string integers(StringRef values, StringRef shape = "") {
    return op('i', "Const", {},
              text("value = dense<", values, "> : tensor<", shape, "i32>"));
  }
  std::string pair(int first, int second) {
    return integers(text("[", first, ", ", second, "]"), "2x");
  }
  std::string sizeOf(const std::string &x, int axis) {
    return op('i', "GatherV2",
              {op('i', "Shape", {x}), integers(text(axis)), integers("0")});
  }
  int below(int limit) { return static_cast<int>(random() % limit); }

  std::string transform(const std::string &x) {
    int axis = below(2);
    std::string along = integers(text(axis));
    switch (below(14)) {
    case 0:
      return op('f', "Transpose", {x, pair(1, 0)});
    case 1:
      return op('f', "ConcatV2", {x, op('f', "Tanh", {x}), along});
    case 2:
      return op('f', "Sub",
                {x, op('f', "Sum", {x, along}, "keep_dims = true")});
    case 3:
      return op('f', "Tanh",
                {op('f', "MatMul", {x, x},
                    axis ? "transpose_a = true" : "transpose_b = true")});
    case 4:
      return op('f', "Reshape",
                {x, op('i', "Pack", {sizeOf(x, 1), sizeOf(x, 0)})});
    case 5:
      return op('f', "Pad",
                {x, integers(text("[[", below(3), ", 0], [1, ", below(3), "]]"),
                             "2x2x")});
    case 6:
      return op('f', "StridedSlice",
                {x, pair(below(3), -below(6)), pair(-below(3), 0),
                 pair(1 + below(3), below(2) ? 1 : -2)},
                text("end_mask = ", 2 + below(2)));
    case 7:
      return op('f', "ReverseV2", {x, integers(text(axis), "1x")});
    case 8:
      return op('f', "Tile", {x, pair(1 + axis, 2 - axis)});
    case 9: {
      std::string half = op('i', "FloorDiv", {sizeOf(x, axis), integers("2")});
      return op(
          'f', "GatherV2",
          {x, op('i', "Range", {half, sizeOf(x, axis), integers("1")}), along});
    }
    case 10:
      return op('f', "Cumsum", {x, along});
    case 11:
      return op('f', "AddV2", {x, op('u', "Cast", {sizeOf(x, axis)})});
    case 12:
      return op('f', "Mul",
                {x, op('f', "Mean", {x, along}, "keep_dims = true")});
    default:
      return op('f', "Softmax", {x});
    }
  }

  std::mt19937 random;
  std::string body;
  int numValues = 0;
};

Tensor matrixOf(const Shape &shape) {
  Tensor matrix(DType::Float32, shape);
  for (int64_t index = 0; index < matrix.size(); ++index)
    matrix.set(index, std::sin(static_cast<double>(index * index + 1)));
  return matrix;
}

class Loaded {
public:
  explicit Loaded(const std::string &source)
      : module(ModelFile(source).path, {.threads = 1}) {}

  Tensor call(const Tensor &input) {
    Module::Use use(module);
    std::array<Tensor, 1> output;
    module.signature("main")
        .initialized(use.cancellation)
        .call(state, {&input, 1}, output, use.cancellation);
    return output[0];
  }

  Tensor evaluateFixed(const Tensor &input) {
    const WholeProgram &whole = *module.signature("main").compiled().whole();
    OwningOpRef<func::FuncOp> lowered = lowerToStableHLO(
        whole.function, ArgumentSpec{input.dtype(), input.shape()});
    return evaluate(lowered->getBody(), input)[whole.outputs[0]].clone();
  }

private:
  Module module;
  State state{module.schema};
};

void expectNear(const Tensor &actual, const Tensor &expected) {
  ASSERT_EQ(actual.shape(), expected.shape());
  float scale = 1;
  for (float number : expected.as<float>())
    scale = std::max(scale, std::abs(number));
  for (auto [got, wanted] : llvm::zip(actual.as<float>(), expected.as<float>()))
    ASSERT_NEAR(got, wanted, 1e-3 * scale);
}

TEST(OpenSizes, RandomProgramsAgreeWithTheEvaluatorInAnyOrderOfShapes) {
  const std::vector<Shape> shapes{{5, 7},  {9, 4},  {3, 3}, {1, 6},
                                  {2, 19}, {0, 5},  {8, 1}, {1, 1},
                                  {4, 0},  {17, 8}, {2, 2}, {6, 11}};
  for (unsigned seed : llvm::seq(numSeeds() / 10)) {
    std::string source = MatrixProgram(seed).source;
    SCOPED_TRACE(source);
    Loaded forwards(source);
    std::map<Shape, Tensor> answers;
    for (const Shape &shape : shapes) {
      SCOPED_TRACE(text(shape));
      answers[shape] = forwards.call(matrixOf(shape));
      ASSERT_NO_FATAL_FAILURE(
          expectNear(answers[shape], forwards.evaluateFixed(matrixOf(shape))));
    }
    Loaded backwards(source);
    for (const Shape &shape : llvm::reverse(shapes))
      ASSERT_EQ(backwards.call(matrixOf(shape)).bytes(), answers[shape].bytes())
          << text(shape);
  }
}

} // namespace
} // namespace statelift::testing
