// Non-maximum suppression: takes boxes from the best score down, and passes
// over those that overlap one already taken.

#include "Exec/Threads.h"
#include "Host/Kernels/Selections.h"

#include <bit>

namespace statelift::host {
namespace {

/// Two opposite corners: y, x, y, x.
using Box = std::array<float, 4>;

struct Limits {
  int64_t count;
  float overlap;
  float score = std::numeric_limits<float>::lowest();
  /// If this is positive, an overlap lowers a score instead of ruling it out.
  float sigma = 0;
  /// The factor by which a score is multiplied if an overlap is NaN.
  float weightOfNan = 0;
};

struct Candidate {
  int64_t index;
  float score;
};

/// The boxes that are still in the running, as a tree of matches between them.
/// Unlike a heap, it is built and updated with no branch by their scores.
class Tournament {
public:
  /// Only the boxes with a score above `threshold` take part.
  Tournament(ArrayRef<float> scores, float threshold)
      : size(scores.size()), keys(2 * size + 2) {
    require(size <= INT32_MAX, ErrorKind::Unsupported, "it is given ", size,
            " boxes, and the limit is ", INT32_MAX);
    for (auto [index, score] : llvm::enumerate(scores))
      keys[size + index] = score > threshold ? keyOf(index, score) : 0;
    for (size_t node = size; node-- > 1;)
      play(node);
  }

  bool isOver() const { return keys[1] == 0; }
  /// Between equal scores, the lower index wins.
  int64_t winner() const { return ~static_cast<uint32_t>(keys[1]); }
  void remove(int64_t index) { set(index, 0); }
  void rescore(int64_t index, float score) { set(index, keyOf(index, score)); }

private:
  static uint64_t keyOf(uint32_t index, float score) {
    // Adding zero makes a negative zero positive.
    auto bits = std::bit_cast<int32_t>(score + 0);
    uint32_t ordered = bits ^ (bits >> 31 | INT32_MIN);
    return uint64_t{ordered} << 32 | ~index;
  }

  void play(size_t node) {
    keys[node] = std::max(keys[2 * node], keys[2 * node + 1]);
  }

  void set(int64_t index, uint64_t key) {
    keys[size + index] = key;
    for (size_t node = (size + index) / 2; node > 0; node /= 2)
      play(node);
  }

  size_t size;
  std::vector<uint64_t> keys;
};

std::vector<float> floats(const Tensor &x) {
  require(isFloat(x.dtype()), "it is given ", x.dtype(),
          " where it needs floats");
  Tensor single = convertFaithfully(x, DType::Float32);
  std::span<float> values = single.as<float>();
  return {values.begin(), values.end()};
}

float scalarFloat(const Tensor &x) {
  require(x.shape().empty(), "a threshold has shape ", x.shape(),
          ", but must be a scalar");
  return floats(x).front();
}

Box boxAt(ArrayRef<float> corners, int64_t index) {
  Box box;
  llvm::copy(corners.slice(index * box.size(), box.size()), box.begin());
  return box;
}

/// A box with its corners in order. Unlike with `std::minmax`, its range along
/// an axis is empty if the second corner is NaN.
struct Extent {
  explicit Extent(const Box &box)
      : low{std::min(box[0], box[2]), std::min(box[1], box[3])},
        high{std::max(box[0], box[2]), std::max(box[1], box[3])},
        area((high[0] - low[0]) * (high[1] - low[1])) {}

  std::array<float, 2> low, high;
  float area;
};

float intersectionOverUnion(const Extent &a, const Extent &b) {
  if (a.area <= 0 || b.area <= 0)
    return 0;
  float shared = 1;
  for (int axis : {0, 1})
    shared *= std::max(std::min(a.high[axis], b.high[axis]) -
                           std::max(a.low[axis], b.low[axis]),
                       0.0F);
  return shared / (a.area + b.area - shared);
}

/// `describe` gives what `overlapOf` needs to know of a box. That takes a
/// candidate, and then a box that has been taken.
template <typename Describe, typename OverlapOf>
std::vector<Candidate> suppress(std::vector<float> scores, const Limits &limits,
                                Describe describe, OverlapOf overlapOf) {
  require(limits.count >= 0, "it is asked for ", limits.count, " boxes");
  Tournament waiting(scores, limits.score);
  // How many of the boxes taken so far each has been compared with.
  std::vector<uint32_t> compared(scores.size());
  std::vector<Candidate> taken;
  std::vector<std::invoke_result_t<Describe, int64_t>> takenBoxes;
  while (!waiting.isOver() && std::ssize(taken) < limits.count) {
    int64_t best = waiting.winner();
    auto box = describe(best);
    float score = scores[best];
    for (size_t other = taken.size(); other-- > compared[best];) {
      float overlap = overlapOf(box, takenBoxes[other]);
      if (limits.sigma > 0)
        score *= std::exp(-0.5F / limits.sigma * overlap * overlap);
      else if (overlap > limits.overlap)
        score = -std::numeric_limits<float>::infinity();
      else if (std::isunordered(overlap, limits.overlap))
        score *= limits.weightOfNan;
      if (score <= limits.score)
        break;
    }
    if (score == scores[best]) {
      taken.push_back({best, scores[best]});
      takenBoxes.push_back(box);
      waiting.remove(best);
    } else if (score > limits.score) {
      scores[best] = score;
      compared[best] = taken.size();
      waiting.rescore(best, score);
    } else {
      waiting.remove(best);
    }
  }
  return taken;
}

std::vector<Candidate> suppressBoxes(std::vector<float> scores,
                                     const Limits &limits,
                                     function_ref<Box(int64_t)> boxOf) {
  require(0 <= limits.overlap && limits.overlap <= 1, "its iou_threshold is ",
          toString(limits.overlap, DType::Float32), ", but must be in [0, 1]");
  return suppress(
      std::move(scores), limits, [&](int64_t i) { return Extent(boxOf(i)); },
      [](const Extent &a, const Extent &b) {
        return intersectionOverUnion(a, b);
      });
}

/// Reads the limits from the inputs. Each version of the op has one more of
/// them than the version before. The first version has `overlap` as an
/// attribute.
Limits limitsOf(KernelCall &call, float overlap = 0) {
  call.requireRanks({0}, 2);
  Limits limits{call.integer(2), overlap};
  std::array optional{&limits.overlap, &limits.score, &limits.sigma};
  for (auto [limit, input] :
       llvm::zip(optional, llvm::seq<int64_t>(3, call.numInputs())))
    *limit = scalarFloat(call[input]);
  require(limits.sigma >= 0, "its soft_nms_sigma must not be negative");
  return limits;
}

void requireScores(KernelCall &call, int64_t width) {
  require(call[1].shape().size() == 1 &&
              call[0].shape() == Shape{call[1].size(), width},
          "scores of shape ", call[1].shape(), " do not fit an input of shape ",
          call[0].shape());
}

Tensor indicesOf(ArrayRef<Candidate> taken, int64_t size) {
  Tensor indices = zeros(DType::Int32, {size});
  for (auto [i, candidate] : llvm::enumerate(taken))
    indices.set(i, candidate.index);
  return indices;
}

HostKernel nonMaxSuppression(Setup &setup) {
  float overlap =
      setup.attr("iou_threshold") ? setup.floatAttr("iou_threshold") : 0;
  return [overlap, pads = setup.flag("pad_to_max_output_size"),
          numResults = setup.numResults()](KernelCall &call) {
    requireScores(call, 4);
    Limits limits = limitsOf(call, overlap);
    std::vector<float> corners = floats(call[0]);
    std::vector<Candidate> taken = suppressBoxes(
        floats(call[1]), limits, [&](int64_t i) { return boxAt(corners, i); });

    int64_t size = pads ? limits.count : std::ssize(taken);
    Data results{indicesOf(taken, size)};
    if (numResults == 3) {
      Tensor scores = zeros(call[1].dtype(), {size});
      for (auto [i, candidate] : llvm::enumerate(taken))
        scores.set(i, candidate.score);
      results.emplace_back(scores);
    }
    if (numResults > 1)
      results.emplace_back(integerTensor(DType::Int32, {}, std::ssize(taken)));
    return results;
  };
}

Data withOverlaps(KernelCall &call) {
  int64_t count = call[1].size();
  requireScores(call, count);
  std::vector<float> overlaps = floats(call[0]);
  std::vector<Candidate> taken = suppress(
      floats(call[1]), limitsOf(call), [](int64_t i) { return i; },
      [&](int64_t a, int64_t b) { return overlaps[a * count + b]; });
  return {indicesOf(taken, std::ssize(taken))};
}

struct Detection {
  Box box;
  float score;
  int64_t label, anchor;
};

/// A batch of images. Each anchor in one has a score for each class, and either
/// a box for each class or one for them all.
class Proposals {
public:
  Proposals(const Tensor &boxes, const Tensor &scores)
      : corners(floats(boxes)), scores(floats(scores)) {
    const Shape &shape = scores.shape();
    auto hasBoxes = [&](int64_t count) {
      return boxes.shape() == Shape{shape[0], shape[1], count, 4};
    };
    require(shape.size() == 3 && (hasBoxes(1) || hasBoxes(shape[2])),
            "scores of shape ", shape, " do not fit boxes of shape ",
            boxes.shape());
    std::tie(images, anchors, classes) = std::tie(shape[0], shape[1], shape[2]);
    sharesBoxes = hasBoxes(1);
  }

  /// Suppresses boxes within each class of one image, and returns the best
  /// `count` of the survivors by descending score.
  std::vector<Detection> detect(int64_t image, const Limits &limits,
                                int64_t count, int threads) const {
    constexpr int64_t kMinSharedScores = 1024;
    std::vector<std::vector<Detection>> byClass(anchors > 0 ? classes : 0);
    exec::parallelFor(
        std::ssize(byClass), anchors * classes < kMinSharedScores ? 1 : threads,
        [&](int64_t label) { byClass[label] = detect(image, label, limits); });
    std::vector<Detection> found;
    for (const std::vector<Detection> &ofClass : byClass)
      llvm::append_range(found, ofClass);
    auto end = found.begin() + std::min(count, std::ssize(found));
    std::ranges::partial_sort(found, end, {}, [](const Detection &detection) {
      return std::tuple(-detection.score, detection.label, detection.anchor);
    });
    found.erase(end, found.end());
    return found;
  }

  int64_t images, anchors, classes;

private:
  std::vector<Detection> detect(int64_t image, int64_t label,
                                const Limits &limits) const {
    auto boxOf = [&](int64_t anchor) {
      int64_t place = image * anchors + anchor;
      return boxAt(corners, sharesBoxes ? place : place * classes + label);
    };
    std::vector<float> ofClass(anchors);
    for (auto [anchor, score] : llvm::enumerate(ofClass))
      score = scores[(image * anchors + anchor) * classes + label];
    std::vector<Detection> found;
    for (const Candidate &taken :
         suppressBoxes(std::move(ofClass), limits, boxOf))
      found.push_back({boxOf(taken.index), taken.score, label, taken.index});
    return found;
  }

  std::vector<float> corners, scores;
  bool sharesBoxes;
};

HostKernel combined(Setup &setup) {
  return [padsPerClass = setup.flag("pad_per_class"),
          clips = setup.flag("clip_boxes")](KernelCall &call) -> Data {
    call.requireRanks({0, 0}, 2);
    Proposals proposals(call[0], call[1]);
    Limits limits{call.integer(2), scalarFloat(call[4]), scalarFloat(call[5])};
    limits.weightOfNan = 1;
    int64_t size = call.integer(3);
    require(limits.count > 0 && size > 0, "it is asked for ", limits.count,
            " boxes of each class and ", size,
            " in all, but both must be positive");
    if (padsPerClass)
      size = std::min(size, numElements({{limits.count, proposals.classes}}));

    Tensor boxes = zeros(DType::Float32, {proposals.images, size, 4});
    Tensor scores = zeros(DType::Float32, {proposals.images, size});
    Tensor labels = zeros(DType::Float32, {proposals.images, size});
    Shape counts;
    for (int64_t image = 0; image < proposals.images; ++image) {
      std::vector<Detection> found =
          proposals.detect(image, limits, size, call.threads);
      counts.push_back(std::ssize(found));
      for (int64_t i = 0; i < counts.back(); ++i) {
        int64_t place = image * size + i;
        for (auto [k, corner] : llvm::enumerate(found[i].box))
          boxes.set(place * 4 + k,
                    clips ? std::clamp(corner, 0.0F, 1.0F) : corner);
        scores.set(place, found[i].score);
        labels.set(place, found[i].label);
      }
    }
    return {boxes, scores, labels, integerVector(counts, DType::Int32)};
  };
}

} // namespace

void addSuppressionKernels(KernelTable &ops) {
  ops.add("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 "
          "NonMaxSuppressionV4 NonMaxSuppressionV5",
          nonMaxSuppression);
  ops.addPlain("NonMaxSuppressionWithOverlaps", withOverlaps);
  ops.add("CombinedNonMaxSuppression", combined);
}

} // namespace statelift::host
