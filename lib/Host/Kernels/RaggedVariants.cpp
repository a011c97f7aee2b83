// Ragged tensors as variants, which is how tf.map_fn passes their rows around.

#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/VariantArrays.h"

namespace statelift::host {
namespace {

Datum encode(std::vector<Shape> nested, Tensor values) {
  auto ragged = std::make_shared<Ragged>();
  ragged->nestedSplits = std::move(nested);
  ragged->items.emplace_back(std::move(values));
  return ragged;
}

const Tensor &valuesOf(const Ragged &ragged) {
  return std::get<Tensor>(ragged.items.front());
}

const Ragged &decode(const Datum &variant, DType dtype) {
  const auto *ragged = variantAs<Ragged>(variant);
  require(ragged, "one of its variants holds no ragged tensor");
  requireType(ragged->items.front(), dtype);
  return *ragged;
}

/// Returns one row, with the splits of its own ragged dimensions.
Datum encodeRow(ArrayRef<Shape> nested, const Tensor &values, int64_t row) {
  if (nested.empty())
    return encode({}, rowsOf(values, row));
  int64_t begin = nested[0][row];
  int64_t end = nested[0][row + 1];
  std::vector<Shape> inner;
  for (const Shape &splits : nested.drop_front()) {
    Shape &own =
        inner.emplace_back(splits.begin() + begin, splits.begin() + end + 1);
    begin = own.front();
    end = own.back();
    for (int64_t &offset : own)
      offset -= begin;
  }
  return encode(std::move(inner), rowsOf(values, begin, end - begin));
}

HostKernel toVariant(Setup &op) {
  return [isBatched = op.flag("batched_input")](KernelCall &call) -> Data {
    const Tensor &values = call[-1];
    std::vector<Shape> nested(call.numInputs() - 1);
    int64_t numRows = nested.empty() && !isBatched ? 0 : numRowsOf(values);
    for (int64_t level = std::ssize(nested) - 1; level >= 0; --level) {
      nested[level] = readFullSplits(call, level, numRows);
      numRows = std::ssize(nested[level]) - 1;
    }
    if (!isBatched)
      return {encode(std::move(nested), values)};
    std::vector<Datum> rows;
    rows.reserve(numRows);
    for (int64_t row = 0; row < numRows; ++row)
      rows.push_back(encodeRow(nested, values, row));
    return {variantTensor({numRows}, std::move(rows))};
  };
}

/// Returns a tensor of `shape` that has the values of all the parts in turn.
Tensor joinValues(ArrayRef<const Ragged *> parts, DType dtype, Shape shape) {
  Tensor whole(dtype, std::move(shape));
  int64_t offset = 0;
  for (const Ragged *part : parts) {
    const Tensor &values = valuesOf(*part);
    copyElements(values, 0, whole, offset, values.size());
    offset += values.size();
  }
  return whole;
}

/// Returns the shape that the parts' values share, but for their first
/// `numSkipped` sizes.
Shape sharedShape(ArrayRef<const Ragged *> parts, size_t numSkipped) {
  auto tailOf = [&](const Ragged *part) {
    ArrayRef<int64_t> shape = valuesOf(*part).shape();
    return shape.drop_front(std::min(numSkipped, shape.size()));
  };
  for (const Ragged *part : parts)
    require(tailOf(part) == tailOf(parts[0]), "values of the shapes ",
            valuesOf(*parts[0]).shape(), " and ", valuesOf(*part).shape(),
            " cannot be stacked; give tf.map_fn a fn_output_signature of a "
            "higher ragged_rank");
  return parts.empty() ? Shape() : tailOf(parts[0]).vec();
}

/// Stacks ragged tensors of one ragged rank, which are the elements of a tensor
/// of shape `outer`. Each of its dimensions adds a ragged one.
std::pair<std::vector<Shape>, Tensor> stack(ArrayRef<const Ragged *> parts,
                                            ArrayRef<int64_t> outer,
                                            int64_t raggedRank, DType dtype) {
  std::vector<Shape> nested;
  for (size_t axis = 1; axis < outer.size(); ++axis)
    nested.push_back(
        uniformSplits(numElements(outer.take_front(axis)), outer[axis]));
  size_t first = nested.size();
  nested.resize(first + 1 + raggedRank, Shape{0});
  for (const Ragged *part : parts) {
    int64_t numRows = raggedRank == 0 ? numRowsOf(valuesOf(*part))
                                      : std::ssize(part->nestedSplits[0]) - 1;
    nested[first].push_back(nested[first].back() + numRows);
    for (auto [joined, own] :
         llvm::zip(llvm::drop_begin(nested, first + 1), part->nestedSplits)) {
      int64_t start = joined.back();
      for (int64_t offset : llvm::drop_begin(own))
        joined.push_back(start + offset);
    }
  }
  Shape shape = sharedShape(parts, 1);
  shape.insert(shape.begin(), nested.back().back());
  return {std::move(nested), joinValues(parts, dtype, std::move(shape))};
}

HostKernel fromVariant(Setup &op) {
  int64_t outputRank = op.intAttr("output_ragged_rank");
  require(0 <= outputRank && outputRank == op.numResults() - 1,
          "its results do not fit its output_ragged_rank");
  return [outputRank, statedRank = op.intAttr("input_ragged_rank"),
          splitsDType = op.resultDType(),
          dtype = op.resultDType(outputRank)](KernelCall &call) {
    Shape outer = shapeOf(call.input(0));
    bool isDense = statedRank == -1 && outputRank == 0;
    int64_t inputRank = isDense ? 0 : outputRank - std::ssize(outer);
    require(inputRank >= 0 && (statedRank == -1 || statedRank == inputRank),
            "variants of shape ", outer, " and the input_ragged_rank ",
            statedRank, " do not make the ragged rank ", outputRank);
    std::vector<const Ragged *> parts;
    for (const Datum &variant : variantsOf(call.input(0))) {
      parts.push_back(&decode(variant, dtype));
      require(std::ssize(parts.back()->nestedSplits) == inputRank,
              "a variant has the ragged rank ",
              parts.back()->nestedSplits.size(), ", and not ", inputRank);
    }
    std::vector<Shape> nested;
    Tensor values;
    if (outer.empty()) {
      nested = parts[0]->nestedSplits;
      values = valuesOf(*parts[0]);
    } else if (isDense) {
      llvm::append_range(outer, sharedShape(parts, 0));
      values = joinValues(parts, dtype, outer);
    } else {
      std::tie(nested, values) = stack(parts, outer, inputRank, dtype);
    }
    Data results;
    for (const Shape &splits : nested)
      results.emplace_back(integerVector(splits, splitsDType));
    results.emplace_back(std::move(values));
    return results;
  };
}

/// A row that nothing used has a variant that holds nothing, and a gradient of
/// zero.
HostKernel toVariantGradient(Setup &op) {
  return [dtype = op.resultDType()](KernelCall &call) {
    call.requireRanks({1}, 2);
    Tensor gradient = zeros(dtype, call.integers(2));
    ArrayRef<Datum> rows = variantsOf(call.input(0));
    if (llvm::none_of(rows, variantAs<Container>))
      return Data{gradient};
    Shape splits = call[1].shape().size() == 1 ? call.integers(1) : Shape();
    auto sizeOfUnused = [&](size_t row) {
      int64_t numValues = numRowsOf(gradient);
      if (splits.empty())
        splits = uniformSplits(numValues, 1);
      require(row + 1 < splits.size() && 0 <= splits[row] &&
                  splits[row] <= splits[row + 1] &&
                  splits[row + 1] <= numValues,
              "its row splits do not fit its variants");
      return (splits[row + 1] - splits[row]) *
             numElements(ArrayRef(gradient.shape()).drop_front());
    };
    int64_t offset = 0;
    for (auto [row, variant] : llvm::enumerate(rows)) {
      if (!variantAs<Container>(variant)) {
        offset += sizeOfUnused(row);
        continue;
      }
      const Tensor &values = valuesOf(decode(variant, dtype));
      if (values.size() <= gradient.size() - offset)
        copyElements(values, 0, gradient, offset, values.size());
      offset += values.size();
    }
    require(offset == gradient.size(), "its variants have ", offset,
            " values, which do not fill the shape ", gradient.shape());
    return Data{gradient};
  };
}

} // namespace

void addRaggedVariantKernels(KernelTable &ops) {
  ops.add("RaggedTensorToVariant", toVariant);
  ops.add("RaggedTensorFromVariant", fromVariant);
  ops.add("RaggedTensorToVariantGradient", toVariantGradient);
}

} // namespace statelift::host
