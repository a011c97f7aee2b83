// Lowers and compiles one pure function for the operands of one call.
//
// Every size that the function's type leaves open is lowered as an open size,
// even in code for one shape. All the codes that admit a call have then made
// the same choices, so its answer does not depend on which shapes came first.
// Sizes of 0 and 1 are fixed, since they broadcast and index in other ways.
#pragma once

#include "Driver/Code.h"
#include "Driver/Compiler.h"
#include "Sizes/SizeSpace.h"

namespace statelift {

/// A copy of all that a compile needs to know of a call, which may have let go
/// of its state by then.
struct CallSample {
  /// Its tensor has the operand's dtype and shape. It has the elements too if
  /// they are few, or decide a shape.
  void add(const Operand &operand, bool needsElements);
  /// Returns the operands, which refer to this sample's tensors.
  std::vector<Operand> operands() const;

  std::vector<Tensor> tensors;
  /// The `tensor` of each only says whether there is one.
  std::vector<Operand> originals;
};

/// Threads may use it at once.
class CodeCompiler {
public:
  /// The function, whose control flow is StableHLO's, must outlive this.
  /// `savesAllWrites` is as in engine::CompileOptions.
  CodeCompiler(func::FuncOp function, Compiler &compiler, bool savesAllWrites);
  ~CodeCompiler();

  CallSample sampleOf(ArrayRef<Operand> operands) const;
  /// Whether the operand's size along `dimension` is one that calls may vary.
  bool mayVary(const Operand &operand, size_t argument, size_t dimension) const;

  /// Which kernels a code gets.
  enum class Kernels : uint8_t {
    Specialized,
    General,
    /// They are general if the lowering leaves some size open.
    GeneralIfOpen
  };
  /// Returns null if the sample lacks the value of an operand that turns out to
  /// decide a shape. The next sample will have it. Throws Error.
  std::shared_ptr<Code> compile(const CallSample &sample, Kernels kernels);

private:
  struct Scratch;
  /// Which elements of an argument the shapes depend on.
  enum class Decisive : uint8_t { None, Last, All };

  bool isDeclaredOpen(const Operand &operand, size_t argument,
                      size_t dimension) const;
  Decisive presumedOf(const Operand &operand, size_t argument) const;
  std::optional<Code::Argument>
  describe(const Operand &operand, size_t argument, Decisive decisive) const;
  func::FuncOp sourceFor(const CallSample &sample);
  OwningOpRef<func::FuncOp> lower(const CallSample &sample, Code &code,
                                  std::optional<SizeSpace> &space);

  func::FuncOp function;
  Compiler &compiler;
  bool savesAllWrites;
  /// For each argument, the shape of its type, unless even the rank is open.
  std::vector<std::optional<Shape>> declaredShapes;
  /// For each argument, whether a shape has been found to depend on its value.
  std::vector<std::atomic<bool>> decidesShape;

  // The compiler's mutex guards these.
  int64_t numLowerings = 0;
  std::unique_ptr<Scratch> scratch;
};

} // namespace statelift
