// What a value of the TensorFlow program has become.
#pragma once

#include "Base/PartialShape.h"
#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {

/// A tensor, or a tree with tensors at its leaves: TensorFlow's variants become
/// dense values. A list holds its items stacked along a new first axis, whose
/// size is the list's capacity.
struct Lowered {
  enum class Form : uint8_t { Tensor, List, Optional, Alternative, Fact, Text };

  Lowered() = default;
  Lowered(const Expr &tensor)
      : dtype(tensor.dtype()), shape(tensor.shape()), value(tensor) {}
  static Lowered ofText(std::string text);
  static Lowered ofOptional(std::vector<Lowered> alternatives);
  static Lowered ofAlternative(const Expr &isFilled,
                               std::vector<Lowered> values);
  /// A list whose items, if it has any, are all unset.
  static Lowered ofList(const Expr &length, int64_t maxLength);

  /// The tensor, the length of a list, or whether an alternative is filled.
  Expr tensor(Emitter &emit) const;

  Form form = Form::Tensor;

  // What `tensor` gives. Within lists, it has their axes first.
  DType dtype = DType::Int32;
  Shape shape;
  /// Null if `known` stands for it, or if this is only a layout.
  Expr value;
  /// If set, every item of the lists around it is this constant. So shapes stay
  /// static on their way from a loop to its gradient.
  DenseElementsAttr known;

  /// A list's items, once their layout is known, and then their states if it is
  /// a TensorFlow 1 array. Or an Optional's alternatives: there is one, unless
  /// branches fill it differently. Or an Alternative's values.
  std::vector<Lowered> children;
  /// What only a call can tell of a list as a whole, as ItemShapes.h lays it
  /// out. A fact that is absent is zero.
  std::vector<Lowered> facts;
  /// The most items that a list can have here.
  int64_t maxLength = 0;
  /// What the program says of the shape of a list's items.
  PartialShape itemShape;
  /// The program says no more of that shape when it runs.
  bool isItemShapeFinal = false;
  /// What lies beyond the list's length may not be zero, as after a pop.
  bool hasLeftovers = false;
  /// The most items that the program allows a list.
  std::optional<int64_t> limit;
  std::string text;
};

/// `value`, with its small constants noted as known.
Lowered withConstants(Lowered value);

/// A layout that both can take. `depth` counts the lists around them.
Lowered cover(const Lowered &a, const Lowered &b, int depth = 0);
bool haveSameLayout(const Lowered &a, const Lowered &b);

/// The layout of a list, with room for at least `capacity` items.
Lowered withCapacity(Lowered list, int64_t capacity);

/// The tensors that carry `value` in `layout`, which must cover it.
Exprs carry(Emitter &emit, const Lowered &value, const Lowered &layout);
/// The inverse of carry. It takes its tensors off the front of `carried`.
Lowered receive(Emitter &emit, const Lowered &layout, ValueRange &carried);
/// `value` in `layout`, which must cover it.
Lowered conform(Emitter &emit, const Lowered &value, const Lowered &layout);

/// Applies `visit` to each node of the tree that has a tensor.
void forEachLeaf(Lowered &tree, function_ref<void(Lowered &)> visit);
/// The same, in step with a tree of the same form.
void forEachLeaf(Lowered &tree, const Lowered &other,
                 function_ref<void(Lowered &, const Lowered &)> visit);

} // namespace statelift::lowering
