// A library call takes over a step beside it, where it can then work on each
// block while that is in the cache:
//
// - A product or a convolution takes the kernel that follows it, if that is a
//   function of each element alone, such as GELU or swish.
// - A depthwise convolution takes the product that reads its result. It takes
//   the one that makes its input too, unless an earlier one has.
//
// What passes between the two must have no other reader, and gets no buffer.

#include "Engine/Plan/Plan.h"
#include "Sizes/SizeSpace.h"

namespace statelift::engine {
namespace {

using Steps = std::vector<Step>;
using NodeKind = KernelNode::Kind;

constexpr auto decode = SizeSpace::decode;

/// An activation is planned as a loop over this many elements, whatever range
/// it will be given, so that equal ones share their code.
constexpr int64_t kActivationElements = 1024;

/// Whether the kernel replaces each element of one array by a function of it.
bool isActivation(const Kernel &kernel) {
  if (kernel.kind != Kernel::Kind::Map || kernel.sizes.size() != 1 ||
      kernel.stores.size() != 1 || kernel.buffers.size() != 2 ||
      !kernel.canOverwrite(1))
    return false;
  DType dtype = kernel.nodes[kernel.stores[0].value].dtype;
  return llvm::all_of(kernel.nodes, [&](const KernelNode &node) {
    return node.kind == NodeKind::Constant || node.kind == NodeKind::Apply ||
           (node.kind == NodeKind::Load && node.dtype == dtype);
  });
}

/// Returns the epilogue of a call that computes every element of its result.
exec::Epilogue *lastEpilogueOf(exec::LibraryCall &call) {
  if (auto *contraction = std::get_if<exec::Contraction>(&call))
    return contraction->low.empty() ? &contraction->epilogue : nullptr;
  if (auto *winograd = std::get_if<exec::Winograd>(&call))
    return &winograd->epilogue;
  auto *depthwise = std::get_if<exec::Depthwise>(&call);
  return depthwise ? &depthwise->epilogue : nullptr;
}

/// The axes of a contraction of one matrix, each of more than one iteration.
struct MatrixAxes {
  static std::optional<MatrixAxes> of(const exec::LibraryCall &call) {
    const auto *contraction = std::get_if<exec::Contraction>(&call);
    if (!contraction || contraction->dtype != DType::Float32 ||
        contraction->nests.size() != 1 || !contraction->low.empty())
      return std::nullopt;
    MatrixAxes axes;
    SmallVector<exec::Axis> columns;
    for (exec::Axis axis : contraction->nests[0].axes)
      if (axis.size != 1)
        (axis.step.out == 0   ? axes.terms
         : axis.step.rhs == 0 ? axes.rows
                              : columns)
            .push_back(axis);
    if (columns.size() != 1 || columns[0].step.lhs != 0 ||
        columns[0].step.out != 1 ||
        columns[0].size != contraction->epilogue.channels)
      return std::nullopt;
    axes.columns = decode(columns[0].size);
    return axes;
  }

  /// Whether it multiplies each pixel of `channels` by a matrix, in order.
  bool isPointwise(int64_t channels) const {
    return terms.size() == 1 && terms[0].size == channels &&
           terms[0].step.lhs == 1 && llvm::all_of(rows, [&](exec::Axis row) {
             return (decode(row.step.lhs) * columns)
                 .is(decode(row.step.out) * channels);
           });
  }

  SmallVector<exec::Axis> rows, terms;
  Size columns;
};

class CallJoiner {
public:
  explicit CallJoiner(Plan &plan)
      : plan(plan), calls(std::exchange(plan.libraryCalls, {})),
        numReads(countReads(plan)) {}

  void joinIn(Steps &block) {
    for (Step &step : block)
      for (Steps &inner : step.blocks)
        joinIn(inner);
    joinPairs(block, &CallJoiner::takeActivation);
    joinPairs(block, &CallJoiner::takeProjection);
    joinPairs(block, &CallJoiner::takeExpansion);
    for (Step &step : block) {
      if (step.kind == Step::Kind::Library) {
        plan.libraryCalls.push_back(std::move(calls[step.index]));
        step.index = plan.libraryCalls.size() - 1;
      }
    }
  }

private:
  using Join = bool (CallJoiner::*)(const Step &first, Step &second);

  /// Tries `join` on each library call whose one result is read only as the
  /// first operand of a later step. If it succeeds, that step does both.
  void joinPairs(Steps &block, Join join) {
    DenseMap<Cell, Step *> callThatWrites;
    for (Step &step : block) {
      Step *first =
          step.reads.empty() ? nullptr : callThatWrites.lookup(step.reads[0]);
      if (first && numReads[step.reads[0]] == 1 && (this->*join)(*first, step))
        first->writes.clear();
      if (step.kind == Step::Kind::Library && step.writes.size() == 1)
        callThatWrites[step.writes[0]] = &step;
    }
    llvm::erase_if(block, [](const Step &step) {
      return step.kind == Step::Kind::Library && step.writes.empty();
    });
  }

  bool takeActivation(const Step &first, Step &second) {
    exec::Epilogue *epilogue = lastEpilogueOf(calls[first.index]);
    if (!epilogue || epilogue->activation || !second.writesAll ||
        second.kernels.size() != 1 || !isActivation(second.kernels[0]) ||
        !plan.bytesOf(first.writes[0]).is(plan.bytesOf(second.writes[0])))
      return false;
    Kernel kernel = std::move(second.kernels[0]);
    kernel.sizes = {kActivationElements};
    epilogue->activation =
        llvm::find_if(plan.activations,
                      [&](const Kernel &other) {
                        return other.nodes == kernel.nodes &&
                               other.stores[0].value == kernel.stores[0].value;
                      }) -
        plan.activations.begin();
    if (epilogue->activation == plan.activations.size())
      plan.activations.push_back(std::move(kernel));
    nameAfter(first, second);
    second = {.kind = Step::Kind::Library,
              .reads = first.reads,
              .writes = second.writes,
              .index = first.index};
    return true;
  }

  /// The profile names a step after the value that it writes.
  void nameAfter(const Step &first, const Step &second) {
    plan.valueOfCell[second.writes[0]] = plan.valueOfCell[first.writes[0]];
  }

  exec::Depthwise *depthwiseOf(const Step &step) {
    return step.kind == Step::Kind::Library
               ? std::get_if<exec::Depthwise>(&calls[step.index])
               : nullptr;
  }

  exec::Depthwise::Stage stageOf(const Step &step) {
    auto contraction = std::get<exec::Contraction>(calls[step.index]);
    contraction.nests[0].ordersRowsByOut = true;
    return {std::move(contraction), step.reads.size()};
  }

  /// Has `second` read what `first` does, in place of the result of `first`.
  static void joinReads(const Step &first, Step &second) {
    second.reads.erase(second.reads.begin());
    second.reads.insert(second.reads.begin(), first.reads.begin(),
                        first.reads.end());
  }

  bool takeProjection(const Step &first, Step &second) {
    exec::Depthwise *depthwise = depthwiseOf(first);
    if (!depthwise || depthwise->projection ||
        second.kind != Step::Kind::Library)
      return false;
    int64_t channels = depthwise->epilogue.channels;
    std::optional<MatrixAxes> axes = MatrixAxes::of(calls[second.index]);
    if (!axes || !axes->isPointwise(channels) ||
        !(plan.bytesOf(first.writes[0]) * axes->columns)
             .is(plan.bytesOf(second.writes[0]) * channels))
      return false;
    depthwise->projection = stageOf(second);
    joinReads(first, second);
    nameAfter(first, second);
    second.index = first.index;
    return true;
  }

  /// A band of the expansion is whole rows, so a filter of one row, whose image
  /// is likely to be one long row, takes none.
  bool takeExpansion(const Step &first, Step &second) {
    exec::Depthwise *depthwise = depthwiseOf(second);
    std::optional<MatrixAxes> axes = MatrixAxes::of(calls[first.index]);
    if (!depthwise || depthwise->window.y.taps == 1 || !axes ||
        !axes->columns.is(depthwise->epilogue.channels))
      return false;
    depthwise->expansion = stageOf(first);
    joinReads(first, second);
    return true;
  }

  Plan &plan;
  std::vector<exec::LibraryCall> calls;
  std::vector<int> numReads;
};

} // namespace

void joinLibraryCalls(Plan &plan) { CallJoiner(plan).joinIn(plan.steps); }

} // namespace statelift::engine
