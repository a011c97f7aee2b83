// The likeliest labels for sequences of CTC logits.

#include "Host/Kernels/Sequences/Ctc.h"
#include "Host/Kernels/Sparse.h"
#include "llvm/ADT/DenseMap.h"

namespace statelift::host {
namespace {

/// Returns the sparse matrix that has these rows.
Data sparseRows(ArrayRef<Shape> rows) {
  SparsityPattern pattern{{std::ssize(rows), 0}};
  Shape values;
  for (int64_t item : llvm::seq(std::ssize(rows))) {
    for (int64_t place : llvm::seq(std::ssize(rows[item])))
      pattern.append({item, place});
    llvm::append_range(values, rows[item]);
    pattern.shape[1] = std::max(pattern.shape[1], std::ssize(rows[item]));
  }
  return pattern.with(integerVector(values));
}

Data decodeGreedily(KernelCall &call, int64_t blank, bool mergesRepeats) {
  Logits logits(call, 1);
  require(-logits.classes <= blank && blank < logits.classes,
          "its blank_index ", blank, " is not among the ", logits.classes,
          " classes");
  blank += blank < 0 ? logits.classes : 0;
  std::vector<Shape> rows(logits.batch);
  Tensor costs(logits.values.dtype(), {logits.batch, 1});
  logits.forEachSequence(
      /*cost=*/20, [&]<typename Real>(int64_t item, Real cost) {
        int64_t previous = blank;
        for (int64_t time = 0; time < logits.lengths[item]; ++time) {
          std::span<Real> scores = logits.at<Real>(time, item);
          int64_t label = 0;
          Real best = scores.front();
          for (auto [other, score] : llvm::enumerate(scores))
            if (score > best)
              std::tie(label, best) = std::pair(other, score);
          cost -= best;
          if (label != blank && !(mergesRepeats && label == previous))
            rows[item].push_back(label);
          previous = label;
        }
        costs.set(item, double{cost});
      });
  Data results = sparseRows(rows);
  results.push_back(costs);
  return results;
}

/// A search for one sequence's likeliest labels, which keeps the best `width`
/// prefixes after each step of time. The blank is the last class.
template <typename Real>
class BeamSearch {
public:
  /// A prefix, by the one that it extends and its last label. Its log
  /// probability is `total`, and is split by whether its path ends in a blank.
  struct Beam {
    int64_t parent, label;
    Real total, inBlank, inLabel;
    /// Its index in `prefixes`, or kNone until it has survived a step.
    int64_t prefix;
  };

  BeamSearch(size_t width, int64_t classes)
      : width(width), childBy(classes, kNone) {}

  /// Takes the next step, in which the classes have these log probabilities.
  void advance(std::span<const Real> scores) {
    std::vector<Beam> old = std::exchange(beams, {});
    for (const Beam &beam : old)
      beams.push_back(continued(beam, old, scores));
    std::ranges::make_heap(beams, isLikelier);

    for (const Beam &beam : old)
      if (beam.parent != kNone && prefixes[beam.parent].place != kNone)
        prefixes[beam.parent].keptChildren.push_back(beam.prefix);
    for (const Beam &beam : old)
      if (!prefixes[beam.prefix].isAbandoned && wouldBeKept(beam.total))
        extend(beam, scores);

    for (const Beam &beam : old)
      prefixes[beam.prefix] = {beam.parent, beam.label};
    std::ranges::sort_heap(beams, isLikelier);
    for (auto [place, beam] : llvm::enumerate(beams)) {
      if (beam.prefix == kNone)
        beam.prefix = intern(beam.parent, beam.label);
      prefixes[beam.prefix].place = static_cast<int64_t>(place);
    }
  }

  Shape labelsOf(const Beam &beam, bool mergesRepeats) const {
    Shape labels;
    for (int64_t at = beam.prefix; prefixes[at].parent != kNone;
         at = prefixes[at].parent)
      if (!mergesRepeats || labels.empty() ||
          labels.back() != prefixes[at].label)
        labels.push_back(prefixes[at].label);
    std::ranges::reverse(labels);
    return labels;
  }

  /// Between steps, the likeliest comes first. Within one, they are a heap with
  /// the least likely on top.
  std::vector<Beam> beams{{kNone, kNone, 0, 0, kNever, 0}};

private:
  static constexpr int64_t kNone = -1;

  struct Prefix {
    int64_t parent, label;
    /// Its index in the beams that the step began with, if it is among them.
    int64_t place = kNone;
    // The rest holds for one step.
    SmallVector<int64_t, 2> keptChildren;
    bool isPushedOut = false;
    /// TensorFlow does not extend a prefix that is pushed out before its parent
    /// is extended, and that does not come back then.
    bool isAbandoned = false;
  };

  static bool isLikelier(const Beam &a, const Beam &b) {
    return a.total > b.total;
  }

  /// A label that repeats the last one needs a blank between them.
  static Real extensionOf(const Beam &beam, int64_t label) {
    return label == beam.label ? beam.inBlank : beam.total;
  }

  bool wouldBeKept(Real total) const {
    return total > (beams.size() < width ? kNever : beams.front().total);
  }

  /// Returns the same prefix one step later.
  Beam continued(Beam beam, ArrayRef<Beam> old,
                 std::span<const Real> scores) const {
    if (beam.parent != kNone) {
      if (int64_t place = prefixes[beam.parent].place; place != kNone)
        beam.inLabel =
            logSum(beam.inLabel, extensionOf(old[place], beam.label));
      beam.inLabel += scores[beam.label];
    }
    beam.inBlank = beam.total + scores.back();
    beam.total = logSum(beam.inBlank, beam.inLabel);
    return beam;
  }

  /// Offers each prefix that is one label longer, and is not a beam already.
  void extend(const Beam &beam, std::span<const Real> scores) {
    ArrayRef<int64_t> children = prefixes[beam.prefix].keptChildren;
    for (int64_t child : children)
      childBy[prefixes[child].label] = child;
    for (int64_t label = 0; label + 1 < std::ssize(scores); ++label) {
      int64_t child = childBy[label];
      if (child != kNone && !prefixes[child].isPushedOut)
        continue;
      Real total = scores[label] + extensionOf(beam, label);
      if (wouldBeKept(total))
        keep({beam.prefix, label, total, kNever, total, child});
      else if (child != kNone)
        prefixes[child].isAbandoned = true;
    }
    for (int64_t child : children)
      childBy[prefixes[child].label] = kNone;
  }

  void keep(const Beam &beam) {
    if (beams.size() == width) {
      if (int64_t worst = beams.front().prefix; worst != kNone)
        prefixes[worst].isPushedOut = true;
      std::ranges::pop_heap(beams, isLikelier);
      beams.pop_back();
    }
    beams.push_back(beam);
    std::ranges::push_heap(beams, isLikelier);
  }

  /// A prefix that comes back gets its old index, by which its children know
  /// it.
  int64_t intern(int64_t parent, int64_t label) {
    auto [entry, isNew] =
        indices.try_emplace({parent, label}, std::ssize(prefixes));
    if (isNew)
      prefixes.push_back({parent, label});
    return entry->second;
  }

  size_t width;
  std::vector<Prefix> prefixes{{kNone, kNone, 0}};
  llvm::DenseMap<std::pair<int64_t, int64_t>, int64_t> indices;
  /// The kept children of the prefix that is being extended, by their labels.
  Shape childBy;
};

Data decodeWithBeams(KernelCall &call, int64_t width, int64_t numPaths,
                     bool mergesRepeats) {
  Logits logits(call, 1);
  Tensor totals(logits.values.dtype(), {logits.batch, numPaths});
  std::vector<std::vector<Shape>> paths(numPaths,
                                        std::vector<Shape>(logits.batch));
  logits.forEachSequence(
      /*cost=*/100 * static_cast<double>(width),
      [&]<typename Real>(int64_t item, Real) {
        BeamSearch<Real> search(width, logits.classes);
        std::vector<Real> scores(logits.classes);
        for (int64_t time = 0; time < logits.lengths[item]; ++time) {
          std::span<Real> given = logits.at<Real>(time, item);
          Real norm = softmax(given, std::span(scores));
          require(std::isfinite(norm), "the logits of sequence ", item,
                  " at time ", time, " hold NaN or infinity");
          llvm::transform(given, scores.begin(),
                          [&](Real logit) { return logit - norm; });
          search.advance(scores);
        }
        require(numPaths <= std::ssize(search.beams), "sequence ", item,
                " has only ", search.beams.size(),
                " paths, and its top_paths is ", numPaths);
        for (int64_t rank = 0; rank < numPaths; ++rank) {
          paths[rank][item] =
              search.labelsOf(search.beams[rank], mergesRepeats);
          totals.set(item * numPaths + rank, double{search.beams[rank].total});
        }
      });
  // All the indices come first, then all the values, and then all the shapes.
  Data results(3 * numPaths);
  for (int64_t rank = 0; rank < numPaths; ++rank)
    for (auto [part, tensor] : llvm::enumerate(sparseRows(paths[rank])))
      results[part * numPaths + rank] = tensor;
  results.push_back(totals);
  return results;
}

} // namespace

HostKernel makeGreedyDecoder(Setup &setup) {
  return [blank = setup.intAttr("blank_index"),
          merges = setup.flag("merge_repeated")](KernelCall &call) {
    return decodeGreedily(call, blank, merges);
  };
}

HostKernel makeBeamSearchDecoder(Setup &setup) {
  int64_t width = setup.intAttr("beam_width");
  int64_t numPaths = setup.numResults() / 3;
  require(1 <= numPaths && numPaths <= width, "its top_paths is ", numPaths,
          ", but must be from 1 to its beam_width, ", width);
  return [=, merges = setup.flag("merge_repeated")](KernelCall &call) {
    return decodeWithBeams(call, width, numPaths, merges);
  };
}

} // namespace statelift::host
