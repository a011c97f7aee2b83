// The CTC loss and its gradient, by the forward-backward algorithm.

#include "Host/Kernels/Sequences/Ctc.h"
#include "Host/Kernels/Sparse.h"

namespace statelift::host {
namespace {

struct Options {
  bool collapsesLabels, mergesRepeats, skipsLongLabels;
  /// Otherwise the blank is the last class.
  bool isBlankFirst;
};

struct Labels {
  Shape values;
  /// TensorFlow asks for a time step for each, even for padding and for repeats
  /// that are collapsed.
  int64_t numGiven = 0;
  bool hasEnded = false;
};

/// Returns each sequence's labels. One that is the blank or beyond the classes
/// is padding, which only more padding may follow.
std::vector<Labels> readLabels(KernelCall &call, const Logits &logits,
                               const Options &options, int64_t blank) {
  call.requireRanks({2, kVector}, 1);
  Shape values = call.integers(2);
  requireShape("its labels_indices", call[1].shape(), {std::ssize(values), 2});
  SparsityPattern pattern{
      {logits.batch, INT64_MAX}, call.integers(1), std::ssize(values)};
  pattern.requireInBounds();
  pattern.requireOrdered();

  std::vector<Labels> labels(logits.batch);
  for (auto [entry, label] : llvm::enumerate(values)) {
    int64_t item = pattern[static_cast<int64_t>(entry)].front();
    Labels &own = labels[item];
    ++own.numGiven;
    require(label >= 0, "the label ", label, " is negative");
    if (label == blank || label >= logits.classes) {
      own.hasEnded = true;
      continue;
    }
    require(!own.hasEnded, "in sequence ", item, ", the label ", label,
            " follows the blank or a label beyond the classes");
    if (!options.collapsesLabels || own.values.empty() ||
        own.values.back() != label)
      own.values.push_back(label);
  }
  return labels;
}

/// The ways to spell a sequence's labels. Its states are the labels, with a
/// blank before, between and after them.
class Lattice {
public:
  Lattice(const Shape &labels, int64_t blank, bool mergesRepeats)
      : states(2 * labels.size() + 1, blank), mergesRepeats(mergesRepeats) {
    for (auto [i, label] : llvm::enumerate(labels))
      states[2 * i + 1] = label;
  }

  /// Sets `next` to the log probabilities of the paths that `now` leads to in
  /// one step of time, which is forward if `direction` is 1, and back if -1.
  void advance(std::span<const double> now, std::span<double> next,
               int64_t direction) const {
    int64_t size = std::ssize(states);
    for (int64_t state = 0; state < size; ++state) {
      int64_t near = state - direction, far = near - direction;
      bool isBlank = state % 2 == 0;
      bool maySkip = !isBlank && 0 <= far && far < size &&
                     (!mergesRepeats || states[far] != states[state]);
      next[state] =
          logSumOfThree({isBlank || mergesRepeats ? now[state] : kNever,
                         0 <= near && near < size ? now[near] : kNever,
                         maySkip ? now[far] : kNever});
    }
  }

  Shape states;

private:
  static double logSumOfThree(std::array<double, 3> terms) {
    auto [low, high] = std::minmax(terms[0], terms[1]);
    double largest = std::max(high, terms[2]),
           middle = std::min(high, terms[2]);
    if (middle == kNever && low == kNever)
      return largest;
    return largest +
           std::log(1 + std::exp(middle - largest) + std::exp(low - largest));
  }

  bool mergesRepeats;
};

/// Returns one sequence's loss, and writes its gradient. If no path spells the
/// labels, the loss is infinite and the gradient is the softmax.
template <typename Real>
double lossOf(const Logits &logits, int64_t item, const Lattice &lattice,
              const Logits &gradient) {
  int64_t length = logits.lengths[item];
  size_t size = lattice.states.size();
  std::vector<double> norms(length);
  for (int64_t time = 0; time < length; ++time)
    norms[time] =
        softmax(logits.at<Real>(time, item), gradient.at<Real>(time, item));
  auto emit = [&](int64_t time, std::span<double> paths) {
    std::span<Real> scores = logits.at<Real>(time, item);
    for (auto [path, label] : llvm::zip(paths, lattice.states))
      path += scores[label] - norms[time];
  };

  std::vector<double> table(numElements({{length, static_cast<int64_t>(size)}}),
                            kNever);
  auto forward = [&](int64_t time) {
    return std::span(table).subspan(time * size, size);
  };
  size_t ends = std::min<size_t>(size, 2);
  std::ranges::fill(forward(0).first(ends), 0);
  for (int64_t time = 0; time < length; ++time) {
    if (time > 0)
      lattice.advance(forward(time - 1), forward(time), 1);
    emit(time, forward(time));
  }
  double total = kNever;
  for (double path : forward(length - 1).last(ends))
    total = logSum(total, path);
  if (total == kNever)
    return -total;

  std::vector<double> backward(size, kNever), earlier(size);
  std::ranges::fill(std::span(backward).last(ends), 0);
  for (int64_t time = length - 1; time >= 0; --time) {
    std::span<Real> slopes = gradient.at<Real>(time, item);
    for (auto [before, after, label] :
         llvm::zip(forward(time), backward, lattice.states))
      slopes[label] -= std::exp(static_cast<Real>(before + after - total));
    emit(time, backward);
    lattice.advance(backward, earlier, -1);
    std::swap(backward, earlier);
  }
  return -total;
}

Data ctcLoss(KernelCall &call, const Options &options) {
  Logits logits(call, 3);
  int64_t blank = options.isBlankFirst ? 0 : logits.classes - 1;
  std::vector<Labels> labels = readLabels(call, logits, options, blank);
  for (auto [item, own, length] : llvm::enumerate(labels, logits.lengths))
    require(options.skipsLongLabels || own.numGiven <= length, "sequence ",
            item, " has ", own.numGiven, " labels but only ", length,
            " time steps; set ignore_longer_outputs_than_inputs to skip such "
            "sequences");

  Tensor losses = zeros(logits.values.dtype(), {logits.batch});
  Logits gradient = logits;
  gradient.values = zeros(logits.values.dtype(), logits.values.shape());
  logits.forEachSequence(/*cost=*/500, [&]<typename Real>(int64_t item, Real) {
    if (logits.lengths[item] >= std::max<int64_t>(labels[item].numGiven, 1))
      losses.set(item, lossOf<Real>(logits, item,
                                    Lattice(labels[item].values, blank,
                                            options.mergesRepeats),
                                    gradient));
  });
  return {losses, gradient.values};
}

} // namespace

HostKernel makeCtcLoss(Setup &setup) {
  Options options{setup.flag("preprocess_collapse_repeated"),
                  setup.flag("ctc_merge_repeated"),
                  setup.flag("ignore_longer_outputs_than_inputs"),
                  setup.name() == "CTCLossV2"};
  return [options](KernelCall &call) { return ctcLoss(call, options); };
}

} // namespace statelift::host
