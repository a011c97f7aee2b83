// Feature crosses. Each row of the result has every way to choose one value
// from that row of each feature, joined as text or hashed.

#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/Sparse.h"
#include "Host/Kernels/Strings/Hashes.h"
#include "llvm/ADT/StringExtras.h"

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
      for (int64_t size : sizesOf(row))
        count = numElements({{count, size}});
      splits.push_back(numElements({{splits.back() + count}}));
    }
  }

  Tensor joined(StringRef separator) const {
    Tensor result(DType::String, {splits.back()});
    forEach([&](int64_t cross, ArrayRef<int64_t> choices) {
      llvm::raw_string_ostream os(result.strings()[cross]);
      llvm::ListSeparator between(separator);
      for (auto [feature, i] : llvm::zip(features, choices)) {
        if (feature.hasStrings())
          os << between << feature.values.strings()[i];
        else
          os << between << feature.integer(i);
      }
    });
    return result;
  }

  /// Without a `seed`, a hash starts from that of the first feature's value.
  Tensor hashed(std::optional<uint64_t> seed, int64_t numBuckets,
                function_ref<uint64_t(const Feature &, int64_t)> hashOf) const {
    Tensor result(DType::Int64, {splits.back()});
    uint64_t modulus = numBuckets > 0 ? numBuckets : INT64_MAX;
    forEach([&](int64_t cross, ArrayRef<int64_t> choices) {
      std::optional<uint64_t> hash = seed;
      for (auto [feature, i] : llvm::zip(features, choices))
        hash = hash ? combineHashes(*hash, hashOf(feature, i))
                    : hashOf(feature, i);
      result.set(cross, *hash % modulus);
    });
    return result;
  }

  SparsityPattern pattern() const {
    SparsityPattern result{{std::ssize(splits) - 1, 0}};
    for (int64_t row = 0; row < result.shape[0]; ++row) {
      int64_t count = splits[row + 1] - splits[row];
      result.shape[1] = std::max(result.shape[1], count);
      for (int64_t column = 0; column < count; ++column)
        result.append({row, column});
    }
    return result;
  }

  Shape splits{0};

private:
  Shape sizesOf(int64_t row) const {
    Shape sizes;
    for (const Feature &feature : features)
      sizes.push_back(feature.splits[row + 1] - feature.splits[row]);
    return sizes;
  }

  /// Calls `use` with each cross's index, and the index of the value that it
  /// takes from each feature.
  void forEach(function_ref<void(int64_t, ArrayRef<int64_t>)> use) const {
    Shape choices;
    for (size_t row = 0; row + 1 < splits.size(); ++row) {
      Shape sizes = sizesOf(row);
      for (int64_t cross = splits[row]; cross < splits[row + 1]; ++cross) {
        choices.clear();
        appendCoordinates(choices, cross - splits[row], sizes);
        for (auto [choice, feature] : llvm::zip(choices, features))
          choice += feature.splits[row];
        use(cross, choices);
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
    return crosses.pattern().with(valuesOf(crosses));
  };
}

HostKernel sparseCrossV2(Setup &setup) {
  return [numSparse = countAttr(setup, "N")](KernelCall &call) {
    Crosses crosses = sparseCrosses(call, numSparse, 1);
    return crosses.pattern().with(crosses.joined(call.string(-1)));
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
    return crosses.pattern().with(
        crosses.hashed(std::nullopt, call.integer(-3), hashOf));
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
