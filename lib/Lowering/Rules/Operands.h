// What rules ask of their operands, in ways that leave open sizes open.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

// These check the inputs whose shapes TensorFlow's kernels require to match
// exactly, where the builder would broadcast them.

void requireShape(StringRef what, const Sizes &shape, const Sizes &expected);
/// Refuses the op unless each of the `inputs` has this shape.
void requireShapes(Node &n, Dims inputs, const Sizes &shape);
/// Refuses the op unless each of the `inputs` has the shape of the first.
void requireAlike(Node &n, Dims inputs);

/// Returns the elements of a real tensor that is the same in every call.
std::optional<Tensor> fixedValue(const Expr &x);
/// Returns the elements of a floating tensor that is a cast of sizes, or a
/// constant, if they are whole numbers whose differences it holds exactly.
std::optional<Sizes> wholeNumbersIn(const Expr &x);

/// Pins the sizes of the last `rank` axes of each operand, if all are tiny and
/// the first has very many such blocks. The engine would plan for longer ones.
void pinTinyBlocks(const Exprs &operands, int64_t rank);

/// The message of a check. It shows a tensor's element or an open size by a
/// placeholder, which is filled in when the check fails.
struct CheckMessage {
  void append(const char *words) { pattern += words; }
  void append(const Expr &witness);
  void append(Size size);
  void append(const Sizes &shape);

  Emitter &emit;
  std::string pattern;
  Exprs witnesses;
};

/// Emits a check that fails the call unless all of `condition` is true. The
/// message is made of the parts in `otherwise`.
template <typename... Parts>
void requireAtRunTime(const Expr &condition, const Parts &...otherwise) {
  CheckMessage message{condition.emitter(), {}, {}};
  (message.append(otherwise), ...);
  condition.emitter().check(condition, message.pattern, message.witnesses);
}

} // namespace statelift::lowering
