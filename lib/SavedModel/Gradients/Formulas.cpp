#include "SavedModel/Gradients/Formulas.h"

#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift::gradients {
namespace {

using In = const Output &;

Output like(In x, double value) { return x.writer->number(value, x.dtype); }
Output int32(In x, int value) {
  return x.writer->number(value, proto::DT_INT32);
}

Output operator+(In a, In b) { return emit("AddV2", {a, b}); }
Output operator-(In a, In b) { return emit("Sub", {a, b}); }
Output operator*(In a, In b) { return emit("Mul", {a, b}); }
Output operator/(In a, In b) { return emit("Div", {a, b}); }
Output operator-(In x) { return emit("Neg", {x}); }
Output operator+(In a, double b) { return a + like(a, b); }
Output operator-(In a, double b) { return a - like(a, b); }
Output operator-(double a, In b) { return like(b, a) - b; }
Output operator*(double a, In b) { return like(b, a) * b; }

Output castLike(In model, In x) {
  return emit("Cast", {x}, typeAttr("DstT", model.dtype));
}
Output isNonzero(In x) {
  return castLike(x, emit("NotEqual", {x, like(x, 0)}));
}
Output shapeOf(In x, proto::DataType dtype = proto::DT_INT32) {
  return emit("Shape", {x}, typeAttr("out_type", dtype));
}
Output shapedLike(In model, In x) {
  return emit("Reshape", {x, shapeOf(model)});
}
Output reduce(StringRef op, In x, In axes) {
  return emit(op, {x, axes}, flagAttr("keep_dims", true));
}

/// Sums `gradient` over the axes along which `x` was broadcast.
Output unbroadcast(In x, In gradient) {
  Output axes = emit("BroadcastGradientArgs", {shapeOf(x), shapeOf(gradient)});
  return shapedLike(x, emit("Sum", {gradient, axes}));
}

/// Emits `op` with those of the node's attributes that it has too.
Output emitAlike(const Step &s, StringRef op, const Outputs &inputs) {
  return emit(
      op, inputs,
      std::vector<proto::Attr>(s.node.attr().begin(), s.node.attr().end()));
}

class FormulaTable {
public:
  FormulaTable();

  StringMap<Formula> formulas;

private:
  void add(StringRef ops, const Formula &formula) {
    for (StringRef op : llvm::split(ops, ' '))
      formulas[op] = formula;
  }
  /// Adds an op of which only the first input `x` has a gradient. `y` is the
  /// output, and `g` its gradient.
  void addUnary(StringRef ops, Output (*formula)(In x, In y, In g)) {
    add(ops, [formula](const Step &s) -> Outputs {
      return {formula(s.inputs[0], s.outputs[0], s.gradients[0])};
    });
  }
  /// Adds an op that broadcasts `a` with `b`.
  void addBinary(StringRef ops, Outputs (*formula)(In a, In b, In g)) {
    add(ops, [formula](const Step &s) -> Outputs {
      Outputs wide = formula(s.inputs[0], s.inputs[1], s.gradients[0]);
      return {unbroadcast(s.inputs[0], wide[0]),
              unbroadcast(s.inputs[1], wide[1])};
    });
  }

  void addFunctions();
  void addArithmetic();
  void addReductions();
  void addMovement();
  void addLayers();
};

void FormulaTable::addFunctions() {
  addUnary("Identity ReadVariableOp", [](In, In, In g) { return g; });
  addUnary("Cast", [](In x, In, In g) { return castLike(x, g); });
  addUnary("Neg", [](In, In, In g) { return -g; });
  addUnary("Abs", [](In x, In, In g) { return g * emit("Sign", {x}); });
  addUnary("Inv Reciprocal", [](In, In y, In g) { return -g * (y * y); });
  addUnary("Square", [](In x, In, In g) { return g * (2 * x); });
  addUnary("Sqrt", [](In, In y, In g) { return g / (2 * y); });
  addUnary("Rsqrt", [](In x, In y, In g) { return g * (-0.5 * y / x); });
  addUnary("Exp", [](In, In y, In g) { return g * y; });
  addUnary("Expm1", [](In x, In, In g) { return g * emit("Exp", {x}); });
  addUnary("Log", [](In x, In, In g) { return g / x; });
  addUnary("Log1p", [](In x, In, In g) { return g / (x + 1); });
  addUnary("Sigmoid", [](In, In y, In g) { return g * (y * (1 - y)); });
  addUnary("Sin", [](In x, In, In g) { return g * emit("Cos", {x}); });
  addUnary("Cos", [](In x, In, In g) { return -g * emit("Sin", {x}); });
  addUnary("Tan", [](In, In y, In g) { return g * (y * y + 1); });
  addUnary("Asin",
           [](In x, In, In g) { return g * emit("Rsqrt", {1 - x * x}); });
  addUnary("Acos",
           [](In x, In, In g) { return -g * emit("Rsqrt", {1 - x * x}); });
  addUnary("Atan", [](In x, In, In g) { return g / (x * x + 1); });
  addUnary("Sinh", [](In x, In, In g) { return g * emit("Cosh", {x}); });
  addUnary("Cosh", [](In x, In, In g) { return g * emit("Sinh", {x}); });
  addUnary("Tanh", [](In, In y, In g) { return g * (1 - y * y); });
  addUnary("Asinh", [](In, In y, In g) { return g / emit("Cosh", {y}); });
  addUnary("Acosh", [](In, In y, In g) { return g / emit("Sinh", {y}); });
  addUnary("Atanh", [](In x, In, In g) { return g / (1 - x * x); });
}

/// `first` says where the first operand was chosen.
Outputs splitBetween(In first, In g) {
  Output share = g * castLike(g, first);
  return {share, g - share};
}

Outputs power(In a, In b, In g) {
  Output logarithm = emit("SelectV2", {emit("Greater", {a, like(a, 0)}),
                                       emit("Log", {a}), like(a, 0)});
  return {g * b * emit("Pow", {a, b - 1}), g * emit("Pow", {a, b}) * logarithm};
}

void FormulaTable::addArithmetic() {
  addBinary("Add AddV2", [](In, In, In g) { return Outputs{g, g}; });
  addBinary("Sub", [](In, In, In g) { return Outputs{g, -g}; });
  addBinary("Mul", [](In a, In b, In g) { return Outputs{g * b, a * g}; });
  addBinary("MulNoNan", [](In a, In b, In g) {
    return Outputs{emit("MulNoNan", {b, g}), emit("MulNoNan", {a, g})};
  });
  addBinary("Div RealDiv", [](In a, In b, In g) {
    return Outputs{g / b, g * (-a / (b * b))};
  });
  addBinary("DivNoNan", [](In a, In b, In g) {
    return Outputs{emit("DivNoNan", {g, b}), g * emit("DivNoNan", {-a, b * b})};
  });
  addBinary("Pow", power);
  addBinary("SquaredDifference", [](In a, In b, In g) {
    Output first = g * (2 * (a - b));
    return Outputs{first, -first};
  });
  addBinary("Xlogy", [](In a, In b, In g) {
    return Outputs{g * emit("Xlogy", {isNonzero(a), b}),
                   g * emit("Xdivy", {a, b})};
  });
  addBinary("Xlog1py", [](In a, In b, In g) {
    return Outputs{g * emit("Xlog1py", {isNonzero(a), b}),
                   g * emit("Xdivy", {a, b + 1})};
  });
  addBinary("Xdivy", [](In a, In b, In g) {
    return Outputs{g * emit("Xdivy", {isNonzero(a), b}),
                   g * emit("Xdivy", {a, -(b * b)})};
  });
  addBinary("Maximum", [](In a, In b, In g) {
    return splitBetween(emit("GreaterEqual", {a, b}), g);
  });
  addBinary("Minimum", [](In a, In b, In g) {
    return splitBetween(emit("LessEqual", {a, b}), g);
  });
  add("Select", [](const Step &s) -> Outputs {
    Output zeros = emit("ZerosLike", s.gradients);
    return {{},
            emit("Select", {s.inputs[0], s.gradients[0], zeros}),
            emit("Select", {s.inputs[0], zeros, s.gradients[0]})};
  });
}

/// Shares the gradient of a reduction among its inputs, in proportion to
/// `weights`.
Outputs share(const Step &s, In weights) {
  Output total = reduce("Sum", weights, s.inputs[1]);
  return {weights * (shapedLike(total, s.gradients[0]) / total)};
}

void FormulaTable::addReductions() {
  add("Sum", [](const Step &s) -> Outputs {
    Output kept = reduce("Sum", s.inputs[0], s.inputs[1]);
    return {emit("BroadcastTo",
                 {shapedLike(kept, s.gradients[0]), shapeOf(s.inputs[0])})};
  });
  add("Mean",
      [](const Step &s) { return share(s, emit("OnesLike", {s.inputs[0]})); });
  add("Max Min", [](const Step &s) {
    In x = s.inputs[0];
    Output extreme = reduce(s.node.op(), x, s.inputs[1]);
    return share(s, castLike(x, emit("Equal", {x, extreme})));
  });
}

Outputs unconcatenate(In axis, ArrayRef<Output> pieces, In g) {
  Outputs shapes{castLike(int32(g, 0), axis)};
  for (In piece : pieces)
    shapes.push_back(shapeOf(piece));
  Outputs gradients;
  for (In start : g.writer->add("ConcatOffset", shapes))
    gradients.push_back(
        emit("Slice", {g, start, shapes[gradients.size() + 1]}));
  return gradients;
}

Output concatenate(Outputs pieces, In axis) {
  pieces.push_back(axis);
  return emit("ConcatV2", pieces);
}

void FormulaTable::addMovement() {
  addUnary("Reshape ExpandDims Squeeze",
           [](In x, In, In g) { return shapedLike(x, g); });
  addUnary("BroadcastTo", [](In x, In, In g) { return unbroadcast(x, g); });
  add("Fill", [](const Step &s) -> Outputs {
    return {{}, unbroadcast(s.inputs[1], s.gradients[0])};
  });
  add("Transpose ConjugateTranspose", [](const Step &s) -> Outputs {
    return {emit("Transpose",
                 {s.gradients[0], emit("InvertPermutation", {s.inputs[1]})})};
  });
  add("Reverse ReverseV2", [](const Step &s) -> Outputs {
    return {emit(s.node.op(), {s.gradients[0], s.inputs[1]})};
  });
  add("Pack", [](const Step &s) {
    return s.gradients[0].writer->add(
        "Unpack", s.gradients,
        {intAttr("num", std::ssize(s.inputs)),
         intAttr("axis", attributeOf(s.node, "axis").i())});
  });
  add("Unpack", [](const Step &s) -> Outputs {
    return {emitAlike(s, "Pack", s.gradients)};
  });
  add("Concat", [](const Step &s) {
    Outputs gradients = unconcatenate(
        s.inputs[0], ArrayRef(s.inputs).drop_front(), s.gradients[0]);
    gradients.emplace(gradients.begin());
    return gradients;
  });
  add("ConcatV2", [](const Step &s) {
    return unconcatenate(s.inputs.back(), ArrayRef(s.inputs).drop_back(),
                         s.gradients[0]);
  });
  add("Split", [](const Step &s) -> Outputs {
    return {{}, concatenate(s.gradients, s.inputs[0])};
  });
  add("SplitV", [](const Step &s) -> Outputs {
    return {concatenate(s.gradients, s.inputs[2])};
  });
  add("Slice", [](const Step &s) -> Outputs {
    return {emit("XlaDynamicUpdateSlice", {emit("ZerosLike", {s.inputs[0]}),
                                           s.gradients[0], s.inputs[1]})};
  });
  add("StridedSlice", [](const Step &s) -> Outputs {
    Outputs inputs = s.inputs;
    inputs[0] = shapeOf(inputs[0], inputs[1].dtype);
    inputs.push_back(s.gradients[0]);
    return {emitAlike(s, "StridedSliceGrad", inputs)};
  });
  add("StridedSliceGrad", [](const Step &s) {
    Outputs gradients(s.inputs.size());
    gradients.back() =
        emitAlike(s, "StridedSlice",
                  {s.gradients[0], s.inputs[1], s.inputs[2], s.inputs[3]});
    return gradients;
  });
  add("GatherNd", [](const Step &s) -> Outputs {
    return {emit("ScatterNd", {s.inputs[1], s.gradients[0],
                               shapeOf(s.inputs[0], s.inputs[1].dtype)})};
  });
}

Outputs matrixProduct(const Step &s) {
  bool isBatched = s.node.op() != "MatMul";
  StringRef left = isBatched ? "adj_x" : "transpose_a";
  StringRef right = isBatched ? "adj_y" : "transpose_b";
  auto product = [&](In a, bool turnsA, In b, bool turnsB) {
    return emit(s.node.op(), {a, b},
                {flagAttr(left, turnsA), flagAttr(right, turnsB)});
  };
  In a = s.inputs[0];
  In b = s.inputs[1];
  In g = s.gradients[0];
  bool turnsA = attributeOf(s.node, left).b();
  bool turnsB = attributeOf(s.node, right).b();
  return {unbroadcast(a, turnsA ? product(b, turnsB, g, true)
                                : product(g, false, b, !turnsB)),
          unbroadcast(b, turnsB ? product(g, true, a, turnsA)
                                : product(a, !turnsA, g, false))};
}

void FormulaTable::addLayers() {
  add("MatMul BatchMatMul BatchMatMulV2", matrixProduct);
  addUnary("Relu", [](In x, In, In g) { return emit("ReluGrad", {g, x}); });
  addUnary("Relu6", [](In x, In, In g) { return emit("Relu6Grad", {g, x}); });
  addUnary("Softmax", [](In, In y, In g) {
    return (g - reduce("Sum", g * y, int32(g, -1))) * y;
  });
  addUnary("LogSoftmax", [](In, In y, In g) {
    return g - reduce("Sum", g, int32(g, -1)) * emit("Exp", {y});
  });
  add("BiasAdd", [](const Step &s) -> Outputs {
    return {s.gradients[0], emitAlike(s, "BiasAddGrad", s.gradients)};
  });
  add("Conv2D", [](const Step &s) -> Outputs {
    In x = s.inputs[0];
    In filter = s.inputs[1];
    In g = s.gradients[0];
    return {emitAlike(s, "Conv2DBackpropInput", {shapeOf(x), filter, g}),
            emitAlike(s, "Conv2DBackpropFilter", {x, shapeOf(filter), g})};
  });
  add("MaxPool", [](const Step &s) -> Outputs {
    return {emitAlike(s, "MaxPoolGrad",
                      {s.inputs[0], s.outputs[0], s.gradients[0]})};
  });
  add("AvgPool", [](const Step &s) -> Outputs {
    return {
        emitAlike(s, "AvgPoolGrad", {shapeOf(s.inputs[0]), s.gradients[0]})};
  });
}

FormulaTable::FormulaTable() {
  addFunctions();
  addArithmetic();
  addReductions();
  addMovement();
  addLayers();
  add("Equal NotEqual Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr "
      "LogicalNot Sign Floor FloorDiv TruncateDiv Range LinSpace Shape Rank "
      "Size ZerosLike OnesLike InvertPermutation ConcatOffset EditDistance "
      "StopGradient RandomUniform",
      [](const Step &) { return Outputs(); });
}

} // namespace

const Formula *findFormula(StringRef op) {
  static const FormulaTable table;
  auto found = table.formulas.find(op);
  return found == table.formulas.end() ? nullptr : &found->second;
}

} // namespace statelift::gradients
