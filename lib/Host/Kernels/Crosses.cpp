// Feature crosses. Each row of the result has every way to choose one value
// from that row of each feature, joined as text or hashed.

#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/Sparse.h"
#include "Host/Kernels/Strings/Hashes.h"

namespace statelift::host {
namespace {

constexpr StringLiteral kSeparator = "_X_";

/// Rows of strings or of int64s.
struct Feature {
  Feature(const Tensor &values, Shape splits, bool isDense = false)
      : values(values), splits(std::move(splits)), isDense(isDense) {
    require(hasStrings() || values.dtype() == DType::Int64, "a feature is ",
            values.dtype(), ", but must be int64 or strings");
  }

  bool hasStrings() const { return values.dtype() == DType::String; }
  int64_t integer(int64_t i) const { return std::get<int64_t>(values.get(i)); }

  Tensor values;
  Shape splits;
  bool isDense;
};

using Features = std::vector<Feature>;

Feature denseFeature(const Tensor &values) {
  require(values.shape().size() == 2, "a dense feature has shape ",
          values.shape(), ", but must be a matrix");
  return {values, uniformSplits(values.shape()[0], values.shape()[1]),
          /*isDense=*/true};
}

Feature sparseFeature(KernelCall &call, int64_t first, int64_t step) {
  SparsityPattern pattern = readPattern(call, first, step);
  require(pattern.rank() == 2, "a sparse feature has shape ", pattern.shape,
          ", but must be a matrix");
  Shape rows;
  for (int64_t entry = 0; entry < pattern.size; ++entry)
    rows.push_back(pattern[entry].front());
  return {call[first + step], splitsOfRows(rows, pattern.shape[0])};
}

/// The crosses of some features, in order: the last feature varies fastest.
class Crosses {
public:
  explicit Crosses(Features given) : features(std::move(given)) {
    require(!features.empty(), "it has no features to cross");
    for (const Feature &feature : features)
      require(feature.splits.size() == features[0].splits.size(),
              "one feature has ", features[0].splits.size() - 1,
              " rows, and another has ", feature.splits.size() - 1);
    for (size_t row = 0; row + 1 < features[0].splits.size(); ++row) {
      int64_t count = 1;
      for (const Feature &feature : features)
        count = numElements(
            {{count, feature.splits[row + 1] - feature.splits[row]}});
      splits.push_back(numElements({{splits.back() + count}}));
    }
  }

  Tensor joined(StringRef separator) const {
    Tensor result(DType::String, {splits.back()});
    cross(result.strings(), [&](size_t feature, int64_t i) {
      const Feature &source = features[feature];
      return [part = text(feature == 0 ? "" : separator,
                          source.hasStrings() ? source.values.strings()[i]
                                              : text(source.integer(i)))](
                 const std::string &start) { return start + part; };
    });
    return result;
  }

  /// Without a `seed`, a hash starts from that of the first feature's value.
  Tensor hashed(std::optional<uint64_t> seed, int64_t numBuckets,
                function_ref<uint64_t(const Feature &, int64_t)> hashOf) const {
    Tensor result(DType::Int64, {splits.back()});
    std::span hashes(reinterpret_cast<uint64_t *>(result.data()),
                     result.size());
    llvm::fill(hashes, seed.value_or(0));
    cross(hashes, [&](size_t feature, int64_t i) {
      return [hash = hashOf(features[feature], i),
              isFirst = feature == 0 && !seed](uint64_t start) {
        return isFirst ? hash : combineHashes(start, hash);
      };
    });
    uint64_t modulus = numBuckets > 0 ? numBuckets : INT64_MAX;
    for (uint64_t &hash : hashes)
      hash %= modulus;
    return result;
  }

  /// Returns the three results that make a sparse tensor.
  Data with(const Tensor &values) const {
    return {sparseIndices(splits), values,
            integerVector({std::ssize(splits) - 1, longestRow(splits)})};
  }

  Shape splits{0};

private:
  /// Builds the crosses of each row one feature at a time, so that those which
  /// start alike share that work. Each starts as it is in `crosses`.
  /// `extender(feature, i)` gives a function that adds a value to a cross.
  template <typename T>
  void cross(std::span<T> crosses, auto extender) const {
    for (size_t row = 0; row + 1 < splits.size(); ++row) {
      // The crosses so far lie `stride` apart.
      int64_t stride = splits[row + 1] - splits[row];
      for (size_t feature = 0; feature < features.size() && stride > 0;
           ++feature) {
        int64_t first = features[feature].splits[row];
        int64_t count = features[feature].splits[row + 1] - first;
        int64_t next = stride / count;
        // The first value goes last, since it overwrites what the others read.
        for (int64_t i = count - 1; i >= 0; --i) {
          auto extend = extender(feature, first + i);
          for (int64_t at = splits[row]; at < splits[row + 1]; at += stride)
            crosses[at + i * next] = extend(crosses[at]);
        }
        stride = next;
      }
    }
  }

  Features features;
};

uint64_t fingerprint(const Feature &feature, int64_t i) {
  return feature.hasStrings() ? farmHash(feature.values.strings()[i])
                              : feature.integer(i);
}

/// Returns a function that computes the values of SparseCross or RaggedCross,
/// hashed or joined as the attributes say.
std::function<Tensor(const Crosses &)> valuesByAttributes(Setup &setup) {
  return [isHashed = setup.flag("hashed_output"),
          numBuckets = setup.intAttr("num_buckets"),
          seed = setup.intAttr("hash_key")](const Crosses &crosses) {
    return isHashed ? crosses.hashed(seed, numBuckets, fingerprint)
                    : crosses.joined(kSeparator);
  };
}

/// The inputs are all the sparse features' indices, values and shapes, then the
/// dense features, then `numOptions` others.
Crosses sparseCrosses(KernelCall &call, int64_t numSparse, int64_t numOptions) {
  Features features;
  for (int64_t i = 0; i < numSparse; ++i)
    features.push_back(sparseFeature(call, i, numSparse));
  for (int64_t i = 3 * numSparse; i < call.numInputs() - numOptions; ++i)
    features.push_back(denseFeature(call[i]));
  return Crosses(std::move(features));
}

int64_t countAttr(Setup &setup, StringRef key) {
  int64_t count = setup.intAttr(key);
  require(0 <= count && count <= std::ssize(setup.inputTypes()),
          "its attribute '", key, "' does not fit its inputs");
  return count;
}

HostKernel sparseCross(Setup &setup) {
  return [numSparse = countAttr(setup, "N"),
          valuesOf = valuesByAttributes(setup)](KernelCall &call) {
    Crosses crosses = sparseCrosses(call, numSparse, 0);
    return crosses.with(valuesOf(crosses));
  };
}

HostKernel sparseCrossV2(Setup &setup) {
  return [numSparse = countAttr(setup, "N")](KernelCall &call) {
    Crosses crosses = sparseCrosses(call, numSparse, 1);
    return crosses.with(crosses.joined(call.string(-1)));
  };
}

HostKernel sparseCrossHashed(Setup &setup) {
  return [numSparse = countAttr(setup, "N")](KernelCall &call) {
    Crosses crosses = sparseCrosses(call, numSparse, 3);
    Shape salt = call.integers(-1);
    require(salt.size() == 2 && call[-2].size() == 1,
            "it needs a salt of two integers, and one flag for strong_hash");
    bool isStrong = magnitude(call[-2].get(0)) != 0;
    auto hashOf = [&](const Feature &feature, int64_t i) -> uint64_t {
      if (feature.isDense && !feature.hasStrings()) {
        require(!isStrong, ErrorKind::Unsupported,
                "a strong hash of dense integers is not defined; ",
                "make the feature sparse, or strings");
        return feature.integer(i);
      }
      // TensorFlow hashes only the low half of a sparse feature's integer.
      std::string_view bytes =
          feature.hasStrings()
              ? feature.values.strings()[i]
              : feature.values.bytes().substr(i * sizeof(int64_t), 4);
      return isStrong ? sipHash(bytes, salt) : farmHash(bytes);
    };
    return crosses.with(crosses.hashed(std::nullopt, call.integer(-3), hashOf));
  };
}

/// The inputs are grouped as ragged, sparse and dense, and `order` has a letter
/// for each feature's group.
HostKernel raggedCross(Setup &setup) {
  return [order = setup.stringAttr("input_order").str(),
          valuesOf = valuesByAttributes(setup),
          dtype = setup.resultDType(1)](KernelCall &call) -> Data {
    int64_t numRagged = llvm::count(order, 'R');
    int64_t numSparse = llvm::count(order, 'S');
    int64_t ragged = 0;
    int64_t sparse = 2 * numRagged;
    int64_t dense = sparse + 3 * numSparse;
    Features features;
    for (char group : order) {
      if (group == 'R') {
        const Tensor &values = call[ragged];
        features.emplace_back(
            values, readSplits(call, numRagged + ragged++, values.size()));
      } else {
        features.push_back(group == 'S'
                               ? sparseFeature(call, sparse++, numSparse)
                               : denseFeature(call[dense++]));
      }
    }
    Crosses crosses(std::move(features));
    return {valuesOf(crosses), integerVector(crosses.splits, dtype)};
  };
}

} // namespace

void addCrossKernels(KernelTable &ops) {
  ops.add("SparseCross", sparseCross);
  ops.add("SparseCrossV2", sparseCrossV2);
  ops.add("SparseCrossHashed", sparseCrossHashed);
  ops.add("RaggedCross", raggedCross);
}

} // namespace statelift::host
