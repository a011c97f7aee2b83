// Comparing sequences of labels. The CTC ops are in Sequences/.

#include "Base/ElementTypes.h"
#include "Host/Kernels/Families.h"
#include "Host/Kernels/Sequences/Ctc.h"
#include "Host/Kernels/Sparse.h"

#include <numeric>

namespace statelift::host {
namespace {

/// Returns the fewest insertions, deletions and substitutions that turn `a`
/// into `b`.
template <typename T>
int64_t levenshtein(std::span<const T> a, std::span<const T> b, Shape &row) {
  row.resize(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const T &element : a) {
    int64_t diagonal = row[0];
    int64_t left = ++row[0];
    for (size_t j = 0; j < b.size(); ++j) {
      left = std::min(left + 1,
                      std::min(diagonal + (element != b[j]), row[j + 1] + 1));
      diagonal = std::exchange(row[j + 1], left);
    }
  }
  return row.back();
}

/// Returns, for each entry, the place in a tensor of `shape` of the sequence
/// that it belongs to. Sequences run along the pattern's last axis.
Shape sequencesOf(const SparsityPattern &pattern, const Shape &shape) {
  Shape places(pattern.size);
  for (int64_t entry = 0; entry < pattern.size; ++entry) {
    for (auto [coordinate, size] : llvm::zip(pattern[entry], shape)) {
      require(0 <= coordinate && coordinate < size, "the index ",
              pattern[entry], " is outside the sequences' shape ", shape);
      places[entry] = places[entry] * size + coordinate;
    }
    require(entry == 0 || places[entry - 1] <= places[entry], "the index ",
            pattern[entry],
            " is out of order; sort the entries with tf.sparse.reorder");
  }
  return places;
}

Data editDistance(KernelCall &call, bool normalizes) {
  SparsityPattern hypotheses = readPattern(call, 0),
                  truths = readPattern(call, 3);
  require(hypotheses.rank() == truths.rank() && truths.rank() >= 2,
          "its inputs have the shapes ", hypotheses.shape, " and ",
          truths.shape, ", but must have one rank of at least 2");
  DType dtype = call[1].dtype();
  require(call[4].dtype() == dtype, "it compares ", dtype, " with ",
          call[4].dtype());
  Shape shape(truths.rank() - 1);
  for (auto [size, a, b] : llvm::zip(shape, hypotheses.shape, truths.shape))
    size = std::max(a, b);
  Tensor distances = zeros(DType::Float32, shape);
  std::array places{sequencesOf(hypotheses, shape), sequencesOf(truths, shape)};

  auto measure = [&]<typename T>(const T &) {
    std::array<size_t, 2> next{};
    auto sequenceAt = [&](int64_t side, int64_t place) {
      size_t first = next[side];
      while (next[side] < places[side].size() &&
             places[side][next[side]] == place)
        ++next[side];
      return std::span(reinterpret_cast<const T *>(call[1 + 3 * side].data()) +
                           first,
                       next[side] - first);
    };
    Shape row;
    for (int64_t place = 0; place < distances.size(); ++place) {
      std::span<const T> truth = sequenceAt(1, place);
      auto edits =
          static_cast<float>(levenshtein(sequenceAt(0, place), truth, row));
      distances.as<float>()[place] =
          normalizes && edits > 0 ? edits / static_cast<float>(truth.size())
                                  : edits;
    }
  };
  if (dtype == DType::String)
    measure(std::string());
  else
    withCppType(dtype, measure);
  return {distances};
}

} // namespace

void addSequenceKernels(KernelTable &ops) {
  ops.add("CTCLoss CTCLossV2", makeCtcLoss);
  ops.add("CTCGreedyDecoder", makeGreedyDecoder);
  ops.add("CTCBeamSearchDecoder", makeBeamSearchDecoder);
  ops.add("EditDistance", [](Setup &setup) -> HostKernel {
    return [normalizes = setup.flag("normalize")](KernelCall &call) {
      return editDistance(call, normalizes);
    };
  });
}

} // namespace statelift::host
