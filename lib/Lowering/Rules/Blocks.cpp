// Moving blocks of space into the batch or the channels, and back.

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Windows.h"

#include <set>

namespace statelift::lowering {
namespace {

/// How `[batch, space..., rest...]` is cut into blocks of `block`.
struct Blocks {
  Blocks(const Sizes &shape, Dims block) {
    require(block.size() < shape.size(), "blocks of ", block,
            " do not fit the shape ", shape);
    cut.push_back(shape[0]);
    for (auto [size, width] : llvm::zip(llvm::drop_begin(shape), block)) {
      require(width > 0 && size % width == 0, "blocks of ", block,
              " do not divide the shape ", shape);
      counts.push_back(size / width);
      outer.push_back(std::ssize(cut));
      inner.push_back(std::ssize(cut) + 1);
      llvm::append_values(cut, size / width, width);
    }
    for (Size size : shape.dropFront(1 + block.size())) {
      rest.push_back(std::ssize(cut));
      cut.push_back(size);
    }
  }

  Expr split(const Expr &x, Dims order, const Sizes &shape) const {
    return reshape(transpose(reshape(x, cut), order), shape);
  }
  Expr merge(const Expr &x, Dims order, const Sizes &shape) const {
    return reshape(
        transpose(reshape(x, cut.pick(order)), inversePermutation(order)),
        shape);
  }
  Shape batchOrder() const { return join({inner, 0, outer, rest}); }
  Shape depthOrder() const { return join({0, outer, inner, rest}); }

  /// `cut` is the shape with each spatial axis split in two: an `outer` axis
  /// that counts blocks, and an `inner` one within a block. `rest` lists the
  /// axes after the spatial ones.
  Sizes cut;
  Shape outer, inner, rest;
  /// The number of blocks along each spatial axis.
  Sizes counts;
};

Shape blockOf(Node &n) {
  if (n.numInputs() == 3)
    return n.integers(1, kVector);
  n.requireRanks({4});
  Shape block(2, n.intAttr("block_size"));
  return block;
}

/// Pads, or with a negative `sign` crops, the spatial axes by the last input.
Expr padSpace(Node &n, const Expr &x, int64_t count, int64_t sign) {
  Sizes widths = n.sizes(-1);
  require(n[-1].sizes() == Sizes{count, 2} && count < x.rank() &&
              llvm::all_of(
                  widths, [](Size width) { return width >= 0; }),
          "the widths ", widths, " do not fit the blocks");
  Sizes low = Sizes::filled(x.rank());
  Sizes high = low;
  for (int64_t d = 0; d < count; ++d) {
    low[d + 1] = sign * widths[2 * d];
    high[d + 1] = sign * widths[2 * d + 1];
  }
  return pad(x, 0, low, high);
}

Expr spaceToBatch(Node &n) {
  Shape block = blockOf(n);
  Expr x = padSpace(n, n[0], std::ssize(block), 1);
  Blocks blocks(x.sizes(), block);
  return blocks.split(x, blocks.batchOrder(),
                      joinSizes({x.extent(0) * numElements(block),
                                 blocks.counts, blocks.cut.pick(blocks.rest)}));
}

/// Returns the shape of `x` after its blocks are moved out of `axis` and back
/// into the spatial axes.
Sizes unblocked(const Expr &x, Dims block, int64_t axis) {
  Sizes shape = x.sizes();
  require(numElements(block) > 0 && x.extent(axis) % numElements(block) == 0,
          "blocks of ", block, " do not divide the shape ", shape);
  shape[x.axis(axis)] /= numElements(block);
  for (auto [size, width] : llvm::zip(llvm::drop_begin(shape), block))
    size = Sizes{size, width}.product();
  return shape;
}

Expr batchToSpace(Node &n) {
  Shape block = blockOf(n);
  Sizes shape = unblocked(n[0], block, 0);
  Blocks blocks(shape, block);
  return padSpace(n, blocks.merge(n[0], blocks.batchOrder(), shape),
                  std::ssize(block), -1);
}

Expr spaceToDepth(Node &n) {
  ChannelOrder order(n, 4);
  Expr x = order.toLast(n[0]);
  Shape block = blockOf(n);
  Blocks blocks(x.sizes(), block);
  return order.fromLast(
      blocks.split(x, blocks.depthOrder(),
                   joinSizes({x.extent(0), blocks.counts,
                              x.extent(-1) * numElements(block)})));
}

Expr depthToSpace(Node &n) {
  ChannelOrder order(n, 4);
  Expr x = order.toLast(n[0]);
  Sizes shape = unblocked(x, blockOf(n), -1);
  Blocks blocks(shape, blockOf(n));
  return order.fromLast(blocks.merge(x, blocks.depthOrder(), shape));
}

/// Returns the index in the format `in` of each letter of the format `of`.
Expr positions(Node &n, std::string of, std::string in, int64_t count,
               DType dtype) {
  require((of.size() == 4 || of.size() == 5) &&
              std::set(of.begin(), of.end()).size() == of.size(),
          ErrorKind::Unsupported, "the format '", of,
          "' is not four or five distinct letters");
  // A shorter vector has only the spatial dimensions.
  for (std::string *format : {&of, &in})
    if (count < std::ssize(*format))
      std::erase_if(*format, [](char c) { return c == 'N' || c == 'C'; });
  require(std::ssize(of) == count && std::ranges::is_permutation(of, in),
          "its formats do not fit each other or its input");
  Shape found;
  for (char letter : of)
    found.push_back(static_cast<int64_t>(in.find(letter)));
  return n.emit.vector(found, dtype);
}

} // namespace

void addBlockRules(RuleTable &ops) {
  ops.add("SpaceToBatch SpaceToBatchND", spaceToBatch);
  ops.add("BatchToSpace BatchToSpaceND", batchToSpace);
  ops.add("SpaceToDepth", spaceToDepth);
  ops.add("DepthToSpace", depthToSpace);
  ops.add("DataFormatDimMap", [](Node &n) {
    std::string source = n.stringAttr("src_format").str();
    Expr table = positions(n, source, n.stringAttr("dst_format").str(),
                           std::ssize(source), n[0].dtype());
    return take(table, floorModulo(n[0], like(n[0], table.count())), 0);
  });
  ops.add("DataFormatVecPermute", [](Node &n) {
    if (n[0].rank() != 1)
      requireShape("its matrix", n[0].sizes(), {n[0].extent(0), 2});
    return take(n[0],
                positions(n, n.stringAttr("dst_format").str(),
                          n.stringAttr("src_format").str(), n[0].dim(0),
                          DType::Int32),
                0);
  });
}

} // namespace statelift::lowering
