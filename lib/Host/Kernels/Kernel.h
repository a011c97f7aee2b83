// Host kernels: the ops that compiled code cannot run. Each is made in two
// steps. The first reads the op's attributes, once. The second is the kernel,
// which keeps nothing of MLIR's, and which threads may run at once. Both throw
// Error, to which the executor adds the node's name.
#pragma once

#include "Dialect/TF/OpView.h"
#include "Dialect/TF/ShapeChecks.h"
#include "Dialect/TF/Traits.h"
#include "Host/Kernels/Datum.h"
#include "State/Call.h"

namespace statelift::host {

/// One run of a kernel. Every accessor throws Error if the input is not what is
/// asked for. Negative indices count from the end.
class KernelCall {
public:
  KernelCall(MutableArrayRef<Datum> inputs, Call &call, int threads)
      : call(call), threads(threads), inputs(inputs) {}

  int64_t numInputs() const { return std::ssize(inputs); }
  /// If this is the last use of a value, the kernel has the only reference.
  Datum &input(int64_t index) const;

  const Tensor &operator[](int64_t index) const;
  std::span<const std::string> strings(int64_t index) const;
  /// An input that must be one string.
  const std::string &string(int64_t index) const;
  /// The elements of an input of any integer dtype.
  Shape integers(int64_t index) const;
  int64_t integer(int64_t index) const;
  /// Throws Error unless the inputs from `first` on have these ranks.
  void requireRanks(std::initializer_list<RankRange> ranks,
                    int64_t first = 0) const;

  /// Returns an input that must be the `Handle` alternative of Datum. `noun`
  /// names that in the error, as in "a table".
  template <typename Handle>
  const Handle &handle(int64_t index, StringRef noun) const {
    const auto *found = std::get_if<Handle>(&input(index));
    require(found, "input ", index, " is not ", noun);
    return *found;
  }

  /// The call of the signature, through which a kernel reaches the state.
  Call &call;
  /// The most threads that the kernel may use.
  int threads;

private:
  MutableArrayRef<Datum> inputs;
};

using HostKernel = std::function<Data(KernelCall &)>;

/// Runs an op that has a rule, on tensors of one dtype.
using CompiledOp = std::function<Tensor(Call &, ArrayRef<Tensor>)>;

/// What a kernel is made from.
class Setup : public tf::OpView {
public:
  using CompileOp = function_ref<CompiledOp(StringRef name)>;

  Setup(Operation *op, Schema &schema, CompileOp compile)
      : OpView(op), schema(schema), compile(compile) {}

  TypeRange inputTypes() const { return op->getOperandTypes(); }
  TypeRange resultTypes() const { return op->getResultTypes(); }

  Schema &schema;
  /// Gives a kernel the engine's arithmetic, as in `compile("AddV2")`.
  CompileOp compile;
};

struct KernelEntry {
  std::function<HostKernel(Setup &)> make;
  tf::Trait traits;
  std::string family;
  /// Whether each tensor that it gives is memory that nothing else refers to.
  bool givesNewTensors;
};

/// An op that also has a rule comes here only if it takes or gives strings, or
/// lists or optionals that live on the host.
class KernelTable {
public:
  static const KernelTable &get();
  const KernelEntry *find(StringRef name) const;
  const StringMap<KernelEntry> &all() const { return kernels; }

  /// `names` has the ops that share the kernel, with spaces between them.
  void add(StringRef names, tf::Trait traits,
           const std::function<HostKernel(Setup &)> &make);
  void add(StringRef names, const std::function<HostKernel(Setup &)> &make) {
    add(names, tf::Trait::None, make);
  }
  /// For a kernel that has no attributes to read.
  void addPlain(StringRef names, tf::Trait traits, const HostKernel &kernel);
  void addPlain(StringRef names, const HostKernel &kernel) {
    addPlain(names, tf::Trait::None, kernel);
  }

private:
  KernelTable();

  StringMap<KernelEntry> kernels;
  std::string family;
  bool givesNewTensors = false;
};

/// A tensor of an integer dtype. Throws Error if a value does not fit it.
Tensor integerTensor(DType dtype, Shape shape, ArrayRef<int64_t> values);
Tensor integerVector(ArrayRef<int64_t> values, DType dtype = DType::Int64);
Tensor stringTensor(Shape shape, std::vector<std::string> values);
Tensor stringVector(ArrayRef<StringRef> values);
/// Zeros, or empty strings.
Tensor zeros(DType dtype, Shape shape);
/// The same elements in another shape.
Tensor reshaped(const Tensor &tensor, Shape shape);
/// Copies `count` elements between tensors of one dtype, strings included.
void copyElements(const Tensor &from, int64_t fromIndex, const Tensor &to,
                  int64_t toIndex, int64_t count);
/// Fills `count` elements with those of `from`, over and over.
void repeatElements(const Tensor &from, const Tensor &to, int64_t toIndex,
                    int64_t count);

} // namespace statelift::host
