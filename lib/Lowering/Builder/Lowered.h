// The lowered form of a value of the TensorFlow program.
#pragma once

#include "Lowering/Builder/Builder.h"
#include "Lowering/Builder/PartialSizes.h"

namespace statelift::lowering {

/// A small tensor of integers or bools that follows from constants and open
/// sizes.
struct KnownElements {
  /// Whether the two are equal in every call.
  bool operator==(const KnownElements &other) const {
    return shape == other.shape && elements.is(other.elements);
  }

  Sizes elements;
  Shape shape;
};

/// A tensor, or a tree with tensors at its leaves, which is how TensorFlow's
/// variants become dense values. A list holds its items stacked along a new
/// first axis, whose size is the list's capacity. A Lowered without its
/// `value`s is called a layout: it gives only the forms, dtypes and shapes.
struct Lowered {
  enum class Form : uint8_t { Tensor, List, Optional, Alternative, Fact, Text };

  Lowered() = default;
  Lowered(const Expr &tensor)
      : dtype(tensor.dtype()), shape(tensor.sizes()), value(tensor) {}
  static Lowered ofText(std::string text);
  static Lowered ofOptional(std::vector<Lowered> alternatives);
  static Lowered ofAlternative(const Expr &isFilled,
                               std::vector<Lowered> values);
  /// Returns a list of `length` items, none of which has been set.
  static Lowered ofList(const Expr &length, Size maxLength);

  /// Returns the tensor itself, a list's length, or whether an alternative is
  /// filled, according to `form`.
  Expr tensor(Emitter &emit) const;

  Form form = Form::Tensor;

  // The dtype and shape of what `tensor` returns. Inside lists, the shape
  // starts with an axis for each of those lists.
  DType dtype = DType::Int32;
  Sizes shape;
  /// The value is null if `known` is set, or if this is only a layout.
  Expr value;
  /// If set, the value is this in every item of the enclosing lists.
  /// That keeps a shape static on its way from a loop to the loop's gradient.
  std::optional<KnownElements> known;

  /// For a list: its stacked items, once their layout is known, and then their
  /// states if it is a TensorFlow 1 array. For an optional: its alternatives,
  /// of which there is one unless branches fill it differently. For an
  /// alternative: its values.
  std::vector<Lowered> children;
  /// Run-time facts about a list as a whole, which Rules/ItemShapes.h defines.
  /// An absent fact counts as zero.
  std::vector<Lowered> facts;
  /// An upper bound on the list's length at this point of the program.
  Size maxLength;
  /// The shape that the program declares for a list's items.
  PartialSizes itemShape;
  /// No part of the declared shape is computed at run time.
  bool isItemShapeFinal = false;
  /// The items beyond the list's length may be nonzero, as they are after a
  /// pop.
  bool hasLeftovers = false;
  /// The maximum length that the program declares for a list.
  std::optional<Size> limit;
  std::string text;
};

/// Returns `value` with its small integer constants and sizes moved into
/// `known`.
Lowered withConstants(Lowered value);

/// Returns a layout that can hold both `a` and `b`, or throws NotStatic.
/// `depth` is the number of lists around them.
Lowered cover(const Lowered &a, const Lowered &b, int depth = 0);
bool haveSameLayout(const Lowered &a, const Lowered &b);

/// Returns the layout of `list` with room for at least `capacity` items.
Lowered withCapacity(Lowered list, Size capacity);

/// Flattens `value` into the tensors that a branch or a loop carries for
/// `layout`, which must cover it.
Exprs carry(Emitter &emit, const Lowered &value, const Lowered &layout);
/// Rebuilds a value of `layout` from the first tensors of `carried`, and
/// removes those. This is the inverse of `carry`.
Lowered receive(Emitter &emit, const Lowered &layout, ValueRange &carried);
/// Converts `value` to `layout`, which must cover it.
Lowered conform(Emitter &emit, const Lowered &value, const Lowered &layout);

/// Applies `visit` to each node of the tree that has a tensor.
void forEachLeaf(Lowered &tree, function_ref<void(Lowered &)> visit);
/// Applies `visit` to each such node together with its counterpart in `other`,
/// which must have the same structure.
void forEachLeaf(Lowered &tree, const Lowered &other,
                 function_ref<void(Lowered &, const Lowered &)> visit);

} // namespace statelift::lowering
