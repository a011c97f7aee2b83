// The ops that parse Examples. They differ in where their keys come from, and
// all lay a feature out in one of three ways: sparse, dense or ragged.

#include "Dialect/TF/Types.h"
#include "Host/Kernels/Families.h"
#include "Host/Kernels/Parsing/Examples.h"
#include "Host/Kernels/Parsing/Tensors.h"
#include "Host/Kernels/RowSplits.h"
#include "IR/Attributes.h"

namespace statelift::host {
namespace {

using Keys = std::span<const std::string>;

// In these layouts, `batch` is the shape of the input of records. It is a
// vector's shape or a scalar's. With a scalar, the results have no batch
// dimension.

Data asSparse(const Column &column, const Shape &batch) {
  Shape shape = batch;
  llvm::append_range(shape, llvm::map_range(column.splits, longestRow));
  return {sparseIndices(column.splits, /*withRows=*/!batch.empty()),
          column.values, integerVector(shape)};
}

Data asRagged(const Column &column, DType splitType) {
  Data parts = {column.values};
  for (const Shape &splits : column.splits)
    parts.push_back(integerVector(splits, splitType));
  return parts;
}

Shape joined(const Shape &batch, Shape shape) {
  shape.insert(shape.begin(), batch.begin(), batch.end());
  return shape;
}

Tensor asFixed(const Column &column, const Shape &batch, const Shape &shape,
               const Tensor &fallback) {
  int64_t size = numElements(shape);
  require(fallback.size() == 0 || fallback.shape() == shape, "the default of '",
          column.key, "' does not have the shape ", shape);
  Tensor result(column.values.dtype(), joined(batch, shape));
  const Shape &splits = column.splits.front();
  for (size_t record = 0; record + 1 < splits.size(); ++record) {
    int64_t count = splits[record + 1] - splits[record];
    if (column.isPresent[record] && count == size)
      copyElements(column.values, splits[record], result, record * size, size);
    else if (column.isPresent[record])
      fail(column.describe(record), " has ", count,
           " values, but must have the shape ", shape);
    else if (fallback.size() > 0)
      copyElements(fallback, 0, result, record * size, size);
    else
      fail(column.describe(record), " is missing, and has no default");
  }
  return result;
}

/// Each record has any number of steps of the shape `step`, and is padded to
/// `steps` of them. `splits` has the offset of each record's values.
Tensor asPadded(const Column &column, const Shape &batch, const Shape &splits,
                int64_t steps, const Shape &step, const Tensor &padding) {
  require(padding.size() == 1, "the padding of '", column.key,
          "' must be one value");
  Tensor result(column.values.dtype(), joined(batch, joined({steps}, step)));
  int64_t size = steps * numElements(step);
  for (size_t record = 0; record + 1 < splits.size(); ++record) {
    int64_t count = splits[record + 1] - splits[record];
    copyElements(column.values, splits[record], result, record * size, count);
    if (count < size)
      repeatElements(padding, result, record * size + count, size - count);
  }
  return result;
}

/// If the first size is unknown, `fallback` pads each record to the longest.
Tensor asDense(const Column &column, const Shape &batch, const Shape &shape,
               const Tensor &fallback) {
  if (shape.empty() || shape.front() >= 0)
    return asFixed(column, batch, shape, fallback);
  Shape step(shape.begin() + 1, shape.end());
  int64_t size = numElements(step);
  require(size > 0, "the steps of '", column.key, "' have no elements");
  const Shape &splits = column.splits.front();
  for (size_t record = 0; record + 1 < splits.size(); ++record)
    if (int64_t count = splits[record + 1] - splits[record]; count % size)
      fail(column.describe(record), " has ", count,
           " values, which make no whole number of steps of shape ", step);
  return asPadded(column, batch, splits, longestRow(splits) / size, step,
                  fallback);
}

/// Returns a feature list padded with zeros, and the number of steps in each
/// record.
Data asSequences(const Column &column, const Shape &batch, const Shape &step,
                 bool mayBeMissing) {
  const Shape &steps = column.splits.front();
  const Shape &values = column.splits.back();
  int64_t size = numElements(step);
  Shape splits = {0}, lengths;
  for (size_t record = 0; record + 1 < steps.size(); ++record) {
    if (!column.isPresent[record] && !mayBeMissing)
      fail(column.describe(record), " is missing, which it may not be");
    for (int64_t i = steps[record]; i < steps[record + 1]; ++i)
      if (int64_t count = values[i + 1] - values[i]; count != size)
        fail(column.describe(record), " has a step of ", count,
             " values, but each must have the shape ", step);
    splits.push_back(values[steps[record + 1]]);
    lengths.push_back(steps[record + 1] - steps[record]);
  }
  return {asPadded(column, batch, splits, longestRow(steps), step,
                   zeros(column.values.dtype(), {})),
          integerTensor(DType::Int64, batch, lengths)};
}

/// Appends results in the order that the ops use: the first part of every
/// feature, then the second part of every feature, and so on.
void appendByPart(Data &results, size_t count,
                  function_ref<Data(size_t)> partsOf) {
  auto features = llvm::map_to_vector(llvm::seq(count), partsOf);
  for (size_t part = 0; count > 0 && part < features[0].size(); ++part)
    for (Data &parts : features)
      results.push_back(std::move(parts[part]));
}

ArrayRef<Attribute> listAttr(Setup &s, StringRef key) {
  Attribute list = s.attr(key);
  require(!list || isa<ArrayAttr>(list), "its '", key, "' is not a list");
  return list ? cast<ArrayAttr>(list).getValue() : ArrayRef<Attribute>();
}

std::vector<DType> dtypesAttr(Setup &s, StringRef key) {
  std::vector<DType> dtypes;
  for (Attribute item : listAttr(s, key)) {
    auto type = dyn_cast<TypeAttr>(item);
    std::optional<DType> dtype;
    if (type)
      dtype = tf::isString(type.getValue()) ? DType::String
                                            : toDType(type.getValue());
    require(dtype.has_value(), "its '", key, "' is not a list of dtypes");
    dtypes.push_back(*dtype);
  }
  return dtypes;
}

std::vector<Shape> shapesAttr(Setup &s, StringRef key) {
  std::vector<Shape> shapes;
  for (Attribute item : listAttr(s, key)) {
    auto shape = dyn_cast<tf::ShapeAttr>(item);
    require(shape && shape.getRanked(), "its '", key,
            "' is not a list of shapes of known rank");
    shapes.push_back(shape.getSizes());
  }
  return shapes;
}

/// The attributes that give the dtypes and shapes of the features, or of the
/// feature lists.
struct Schema {
  Schema(Setup &s, const std::string &prefix)
      : sparse(dtypesAttr(s, prefix + "sparse_types")),
        dense(shapesAttr(s, prefix + "dense_shapes")),
        ragged(dtypesAttr(s, prefix + "ragged_value_types")),
        splits(dtypesAttr(s, prefix + "ragged_split_types")) {
    require(ragged.size() == splits.size(),
            "each ragged feature must have one dtype for its splits");
  }

  std::vector<DType> sparse;
  std::vector<Shape> dense;
  std::vector<DType> ragged, splits;
};

/// One run of any of the ops, whose first input is the records.
class Parser {
public:
  explicit Parser(KernelCall &c)
      : c(c), examples(c.strings(0)), batch(c[0].shape()) {
    require(batch.size() <= 1, "its examples have the shape ", batch,
            ", but must be a scalar or a vector");
  }

  /// Input 1 must be empty, or have a name for each record.
  void requireNames() const {
    if (c[1].size() > 0)
      requireShape("its tensor of names", c[1].shape(), batch);
  }

  /// The defaults of the dense features are the op's last inputs.
  void addFeatures(const Schema &schema, Keys sparse, Keys dense, Keys ragged) {
    add(&Examples::feature, schema, sparse, dense, ragged, [&](size_t i) {
      const Tensor &fallback = c[c.numInputs() - dense.size() + i];
      return Data{asDense(examples.feature(dense[i], fallback.dtype()), batch,
                          schema.dense[i], fallback)};
    });
  }

  void addFeatureLists(const Schema &schema, Keys sparse, Keys dense,
                       Keys ragged, ArrayRef<DType> denseTypes,
                       const Tensor &mayBeMissing) {
    require(denseTypes.size() == dense.size() &&
                mayBeMissing.size() == std::ssize(dense),
            "each dense feature list must have a dtype, and a flag that says "
            "whether it may be missing");
    add(&Examples::featureList, schema, sparse, dense, ragged, [&](size_t i) {
      return asSequences(examples.featureList(dense[i], denseTypes[i]), batch,
                         schema.dense[i],
                         mayBeMissing.get(i) != Scalar(uint64_t{0}));
    });
  }

  Data results;

private:
  void add(Column (Examples::*read)(StringRef, DType) const,
           const Schema &schema, Keys sparse, Keys dense, Keys ragged,
           function_ref<Data(size_t)> denseParts) {
    require(sparse.size() == schema.sparse.size() &&
                dense.size() == schema.dense.size() &&
                ragged.size() == schema.ragged.size(),
            "it must have one key for each feature");
    appendByPart(results, sparse.size(), [&](size_t i) {
      return asSparse((examples.*read)(sparse[i], schema.sparse[i]), batch);
    });
    appendByPart(results, dense.size(), denseParts);
    appendByPart(results, ragged.size(), [&](size_t i) {
      return asRagged((examples.*read)(ragged[i], schema.ragged[i]),
                      schema.splits[i]);
    });
  }

  KernelCall &c;
  Examples examples;
  Shape batch;
};

HostKernel parseExample(Setup &s) {
  return [schema = Schema(s, "")](KernelCall &c) {
    std::vector<std::string> keys;
    for (size_t i = 0; i < schema.sparse.size() + schema.dense.size(); ++i)
      keys.push_back(c.string(2 + i));
    Parser parser(c);
    parser.requireNames();
    parser.addFeatures(schema, Keys(keys).first(schema.sparse.size()),
                       Keys(keys).last(schema.dense.size()), {});
    return parser.results;
  };
}

HostKernel parseExampleV2(Setup &s) {
  return [schema = Schema(s, "")](KernelCall &c) {
    Parser parser(c);
    parser.requireNames();
    parser.addFeatures(schema, c.strings(2), c.strings(3), c.strings(4));
    return parser.results;
  };
}

HostKernel parseSingleExample(Setup &s) {
  return [schema = Schema(s, ""), sparse = s.stringsAttr("sparse_keys"),
          dense = s.stringsAttr("dense_keys")](KernelCall &c) {
    Parser parser(c);
    parser.addFeatures(schema, sparse, dense, {});
    return parser.results;
  };
}

HostKernel parseSequenceExampleV2(Setup &s) {
  s.ignore({"Ncontext_sparse", "Tcontext_dense", "Nfeature_list_sparse",
            "Nfeature_list_dense"});
  return
      [context = Schema(s, "context_"), lists = Schema(s, "feature_list_"),
       denseTypes = dtypesAttr(s, "feature_list_dense_types")](KernelCall &c) {
        Parser parser(c);
        parser.requireNames();
        parser.addFeatures(context, c.strings(2), c.strings(3), c.strings(4));
        parser.addFeatureLists(lists, c.strings(5), c.strings(6), c.strings(7),
                               denseTypes, c[8]);
        return parser.results;
      };
}

} // namespace

void addParsingKernels(KernelTable &ops) {
  ops.add("ParseTensor", [](Setup &s) -> HostKernel {
    return [dtype = s.resultDType()](KernelCall &c) {
      return Data{fromTensorProto(c.string(0), dtype)};
    };
  });
  ops.addPlain("SerializeTensor", [](KernelCall &c) {
    Tensor bytes(DType::String, {});
    bytes.strings().front() = toTensorProto(c[0]);
    return Data{bytes};
  });
  ops.add("ParseExample", parseExample);
  ops.add("ParseExampleV2", parseExampleV2);
  ops.add("ParseSingleExample", parseSingleExample);
  ops.add("ParseSequenceExampleV2", parseSequenceExampleV2);
}

} // namespace statelift::host
