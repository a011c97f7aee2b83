// Non-maximum suppression: takes boxes from the best score down, and passes
// over those that overlap one already taken.

#include "Host/Kernels/Selections.h"

#include <queue>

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
  /// Between equal scores, the lower index wins.
  bool operator<(const Candidate &other) const {
    return std::tie(score, other.index) < std::tie(other.score, index);
  }

  int64_t index;
  float score;
  /// How many of the boxes taken so far this one has been compared with.
  size_t compared = 0;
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

/// Returns the box's range along an axis. Unlike with `std::minmax`, the range
/// is empty if the second corner is NaN.
std::pair<float, float> extent(const Box &box, int axis) {
  return {std::min(box[axis], box[axis + 2]),
          std::max(box[axis], box[axis + 2])};
}

float intersectionOverUnion(const Box &a, const Box &b) {
  float areaA = 1;
  float areaB = 1;
  float shared = 1;
  for (int axis : {0, 1}) {
    auto [lowA, highA] = extent(a, axis);
    auto [lowB, highB] = extent(b, axis);
    areaA *= highA - lowA;
    areaB *= highB - lowB;
    shared *= std::max(std::min(highA, highB) - std::max(lowA, lowB), 0.0F);
  }
  return areaA <= 0 || areaB <= 0 ? 0 : shared / (areaA + areaB - shared);
}

/// `overlapOf` takes the index of a candidate, and then that of a box that has
/// been taken.
std::vector<Candidate>
suppress(ArrayRef<float> scores, const Limits &limits,
         function_ref<float(int64_t, int64_t)> overlapOf) {
  require(limits.count >= 0, "it is asked for ", limits.count, " boxes");
  std::priority_queue<Candidate> waiting;
  for (int64_t index = 0; index < std::ssize(scores); ++index)
    if (scores[index] > limits.score)
      waiting.push({index, scores[index]});

  std::vector<Candidate> taken;
  while (!waiting.empty() && std::ssize(taken) < limits.count) {
    Candidate best = waiting.top();
    waiting.pop();
    float score = best.score;
    for (const Candidate &other :
         llvm::reverse(ArrayRef(taken).drop_front(best.compared))) {
      float overlap = overlapOf(best.index, other.index);
      if (limits.sigma > 0)
        score *= std::exp(-0.5F / limits.sigma * overlap * overlap);
      else if (overlap > limits.overlap)
        score = -std::numeric_limits<float>::infinity();
      else if (std::isunordered(overlap, limits.overlap))
        score *= limits.weightOfNan;
      if (score <= limits.score)
        break;
    }
    if (score == best.score)
      taken.push_back(best);
    else if (score > limits.score)
      waiting.push({best.index, score, taken.size()});
  }
  return taken;
}

std::vector<Candidate> suppressBoxes(ArrayRef<float> scores,
                                     const Limits &limits,
                                     function_ref<Box(int64_t)> boxOf) {
  require(0 <= limits.overlap && limits.overlap <= 1, "its iou_threshold is ",
          toString(limits.overlap, DType::Float32), ", but must be in [0, 1]");
  return suppress(scores, limits, [&](int64_t a, int64_t b) {
    return intersectionOverUnion(boxOf(a), boxOf(b));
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
  std::vector<Candidate> taken =
      suppress(floats(call[1]), limitsOf(call),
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

  /// Suppresses boxes within each class of one image, and returns the survivors
  /// by descending score.
  std::vector<Detection> detect(int64_t image, const Limits &limits) const {
    std::vector<Detection> found;
    for (int64_t label = 0; label < classes && anchors > 0; ++label) {
      auto place = [&](int64_t anchor) {
        return (image * anchors + anchor) * classes + label;
      };
      auto boxOf = [&](int64_t anchor) {
        return boxAt(corners, place(anchor) / (sharesBoxes ? classes : 1));
      };
      std::vector<float> ofClass(anchors);
      for (auto [anchor, score] : llvm::enumerate(ofClass))
        score = scores[place(anchor)];
      for (const Candidate &taken : suppressBoxes(ofClass, limits, boxOf))
        found.push_back({boxOf(taken.index), taken.score, label, taken.index});
    }
    std::ranges::sort(found, {}, [](const Detection &detection) {
      return std::tuple(-detection.score, detection.label, detection.anchor);
    });
    return found;
  }

  int64_t images, anchors, classes;

private:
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
      std::vector<Detection> found = proposals.detect(image, limits);
      counts.push_back(std::min(size, std::ssize(found)));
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
