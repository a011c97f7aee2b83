#include "Lowering/Builder/Lowered.h"

namespace statelift::lowering {
namespace {

using Form = Lowered::Form;

/// Only constants that are small enough to be a shape are worth tracking.
constexpr int64_t kMaxKnownElements = 32;

bool isLeaf(const Lowered &node) {
  return node.form != Form::Optional && node.form != Form::Text;
}

std::optional<KnownElements> knownElementsOf(const Expr &x) {
  if (!x.isKnown() || !(isInteger(x.dtype()) || x.dtype() == DType::Bool) ||
      x.count() > kMaxKnownElements)
    return std::nullopt;
  Expr integers = isSigned(x.dtype()) ? x : convert(x, DType::Int64);
  return KnownElements{knownSizes(integers, "a size"), x.shape()};
}

/// Appends the tensors for `layout` to `carried`. Where the value lacks a part
/// of the layout, `value` is null and zeros are carried.
void carryInto(Emitter &emit, const Lowered *value, const Lowered &layout,
               Exprs &carried) {
  if (isLeaf(layout) && !layout.known) {
    if (value) {
      // Guards may have shown two formulas to be equal, and then no copy is
      // needed.
      Sizes missing;
      for (auto [room, size] : llvm::zip(layout.shape, value->shape))
        missing.push_back(size.isSurelyAtLeast(room) ? 0 : room - size);
      carried.push_back(reshape(
          pad(value->tensor(emit), 0, Sizes::filled(missing.size()), missing),
          layout.shape));
    } else {
      carried.push_back(emit.zeros(layout.shape, layout.dtype));
    }
  }
  for (auto subtrees : {&Lowered::children, &Lowered::facts})
    for (auto [index, subtree] : llvm::enumerate(layout.*subtrees))
      carryInto(emit,
                value && index < (value->*subtrees).size()
                    ? &(value->*subtrees)[index]
                    : nullptr,
                subtree, carried);
}

/// Resizes a subtree that only one side of a `cover` has to the first `depth`
/// axes of `parent`, since the enclosing lists may have grown.
void fitUnmatched(Lowered &subtree, const Lowered &parent, int depth) {
  forEachLeaf(subtree, [&](Lowered &leaf) {
    llvm::copy(parent.shape.takeFront(depth), leaf.shape.begin());
  });
}

void coverFacts(Lowered &both, const Lowered &a, const Lowered &b, int depth) {
  both.facts = a.facts.size() < b.facts.size() ? b.facts : a.facts;
  // A computed element_shape is kept only if both sides have one.
  if (both.facts.size() > 1 &&
      (a.facts.size() != b.facts.size() || !both.itemShape))
    both.facts.resize(1);
  for (auto [index, fact] : llvm::enumerate(both.facts)) {
    if (index < std::min(a.facts.size(), b.facts.size())) {
      fact = cover(a.facts[index], b.facts[index], depth);
    } else {
      fact.known.reset();
      fitUnmatched(fact, both, depth);
    }
  }
}

} // namespace

Lowered Lowered::ofText(std::string text) {
  Lowered result;
  result.form = Form::Text;
  result.text = std::move(text);
  return result;
}

Lowered Lowered::ofOptional(std::vector<Lowered> alternatives) {
  Lowered result;
  result.form = Form::Optional;
  result.children = std::move(alternatives);
  return result;
}

Lowered Lowered::ofAlternative(const Expr &isFilled,
                               std::vector<Lowered> values) {
  Lowered result(isFilled);
  result.form = Form::Alternative;
  result.children = std::move(values);
  return withConstants(result);
}

Lowered Lowered::ofList(const Expr &length, Size maxLength) {
  Lowered result(length);
  result.form = Form::List;
  result.maxLength = maxLength;
  return withConstants(result);
}

Expr Lowered::tensor(Emitter &emit) const {
  if (!known)
    return value;
  Expr elements =
      emit.vector(known->elements, isSigned(dtype) ? dtype : DType::Int64);
  return broadcastTo(reshape(convert(elements, dtype), known->shape), shape);
}

Lowered withConstants(Lowered value) {
  if (value.value)
    value.known = knownElementsOf(value.value);
  if (value.known)
    value.value = {};
  if (value.form != Form::List)
    for (Lowered &child : value.children)
      child = withConstants(child);
  return value;
}

Lowered cover(const Lowered &a, const Lowered &b, int depth) {
  if (a.form != b.form || a.dtype != b.dtype || a.text != b.text)
    throw NotStatic("a value differs in kind from one path to another",
                    "give it one kind");
  if (a.shape.dropFront(isLeaf(a) ? depth : 0) !=
      b.shape.dropFront(isLeaf(b) ? depth : 0))
    throw NotStatic(text("a value has the shape ",
                         a.shape.dropFront(depth).samples(),
                         " on one path and ",
                         b.shape.dropFront(depth).samples(), " on another"),
                    "pad it to one shape");
  Lowered both = a.children.empty() ? b : a;
  both.value = {};
  both.known = a.known == b.known ? a.known : std::nullopt;
  both.maxLength = maxSize(a.maxLength, b.maxLength);
  both.hasLeftovers = a.hasLeftovers || b.hasLeftovers;
  both.isItemShapeFinal =
      a.isItemShapeFinal && b.isItemShapeFinal && a.itemShape == b.itemShape;
  if (a.itemShape != b.itemShape)
    both.itemShape.reset();
  for (auto [size, first, second] : llvm::zip(both.shape, a.shape, b.shape))
    size = maxSize(first, second);
  coverFacts(both, a, b, depth);
  if (a.children.empty() || b.children.empty()) {
    // On the side that has no children, they count as absent or zero, so their
    // constants no longer hold.
    for (Lowered &child : both.children) {
      if (both.form == Form::Optional)
        child.known.reset();
      else if (!Size(0).isSurelyAtLeast((a.children.empty() ? a : b).maxLength))
        forEachLeaf(child, [](Lowered &leaf) { leaf.known.reset(); });
      fitUnmatched(child, both, depth);
    }
    return both;
  }
  if (a.children.size() != b.children.size())
    throw NotStatic("an optional has different values from one path to another",
                    "give it the same ones");
  for (auto [child, first, second] :
       llvm::zip(both.children, a.children, b.children))
    child = cover(first, second, depth + (a.form == Form::List));
  return both;
}

bool haveSameLayout(const Lowered &a, const Lowered &b) {
  return a.form == b.form && a.dtype == b.dtype && a.shape == b.shape &&
         a.known == b.known && a.hasLeftovers == b.hasLeftovers &&
         a.itemShape == b.itemShape &&
         a.isItemShapeFinal == b.isItemShapeFinal &&
         llvm::equal(a.children, b.children, haveSameLayout) &&
         llvm::equal(a.facts, b.facts, haveSameLayout);
}

Lowered withCapacity(Lowered list, Size capacity) {
  for (Lowered &items : list.children)
    forEachLeaf(items, [&](Lowered &leaf) {
      leaf.shape[0] = maxSize(leaf.shape[0], capacity);
    });
  return list;
}

Exprs carry(Emitter &emit, const Lowered &value, const Lowered &layout) {
  Exprs carried;
  carryInto(emit, &value, layout, carried);
  return carried;
}

Lowered receive(Emitter &emit, const Lowered &layout, ValueRange &carried) {
  Lowered result = layout;
  forEachLeaf(result, [&](Lowered &leaf) {
    if (leaf.known)
      return;
    bool isPair = isComplex(leaf.dtype);
    leaf.value = Expr(emit, carried[0], isPair ? carried[1] : nullptr);
    carried = carried.drop_front(isPair ? 2 : 1);
  });
  return result;
}

Lowered conform(Emitter &emit, const Lowered &value, const Lowered &layout) {
  SmallVector<Value> values = parts(carry(emit, value, layout));
  ValueRange rest = values;
  return receive(emit, layout, rest);
}

void forEachLeaf(Lowered &tree, const Lowered &other,
                 function_ref<void(Lowered &, const Lowered &)> visit) {
  if (isLeaf(tree))
    visit(tree, other);
  for (auto subtrees : {&Lowered::children, &Lowered::facts})
    for (auto [ours, theirs] : llvm::zip(tree.*subtrees, other.*subtrees))
      forEachLeaf(ours, theirs, visit);
}

void forEachLeaf(Lowered &tree, function_ref<void(Lowered &)> visit) {
  forEachLeaf(tree, tree, [&](Lowered &leaf, const Lowered &) { visit(leaf); });
}

} // namespace statelift::lowering
