// A task takes some tiles and some output channels, and goes through the input
// channels in blocks. It transforms a block of its inputs and of the filter,
// and adds their products to those of the earlier blocks.
//
// The filter is transformed in each run, from a packed copy. Transformed once
// and for all, it would take four times the memory, and reading that takes
// longer than the transform does. A small filter is resident: each thread
// transforms it once, and keeps it in its cache.

#include "Exec/Kernels/Winograd.h"

#include "Base/Text.h"
#include "Exec/Kernels/AlignedArray.h"
#include "Exec/Kernels/Nest.h"
#include "Exec/Kernels/PackedWeight.h"
#include "Exec/Kernels/Packing.h"
#include "Exec/Kernels/Tiles.h"
#include "Exec/Kernels/WinogradTiles.h"
#include "Exec/Kernels/Workspace.h"
#include "Exec/ThreadScratch.h"
#include "Exec/Threads.h"

#include <algorithm>
#include <atomic>
#include <numeric>

namespace statelift::exec {
namespace {

using namespace winograd;

constexpr int64_t kTaps = 9;
/// The filter's columns are transformed in panels of this many.
constexpr int64_t kPanel = 64;
/// The input channels of a block.
constexpr int64_t kBlockChannels = 32;
constexpr int64_t kResidentBlockChannels = 64;
/// The most tiles times output channels of a task, so that their products stay
/// in the second-level cache.
constexpr int64_t kMaxProducts = 3200;
/// A filter with up to this many pairs of channels stays transformed.
constexpr int64_t kMaxResidentPairs = 64 * 64;
/// The tiles of a task that has no filter to transform.
constexpr int64_t kResidentTiles = 3 * kTileRows;

int64_t roundUp(int64_t size, int64_t unit) {
  return divideRoundingUp(size, unit) * unit;
}

/// Returns a distance for arrays of `size`, so that the 36 of them do not
/// compete for one set of the cache.
int64_t staggered(int64_t size) {
  return (divideRoundingUp(size, kMaxLanes) | 1) * kMaxLanes;
}

class WinogradKernel : public LibraryKernel {
public:
  explicit WinogradKernel(const Winograd &winograd)
      : winograd(winograd), window(winograd.window),
        channels(std::reduce(winograd.partChannels.begin(),
                             winograd.partChannels.end())),
        columns(winograd.epilogue.channels),
        panel(std::min(kPanel, roundUp(columns, kMaxLanes))),
        isResident(channels * numPanels() * panel <= kMaxResidentPairs),
        blockChannels(isResident ? kResidentBlockChannels : kBlockChannels),
        zeros(channels), parts(winograd.partChannels.size()),
        counting(std::max(blockChannels, panel)),
        packedWeight(text("pack a 3x3 filter of ", channels, " by ", columns),
                     packedOffset(0, numPanels() * panel) *
                         int64_t{sizeof(float)}) {
    std::fill_n(zeros.data(), channels, 0);
    std::iota(counting.begin(), counting.end(), 0);
    for (size_t part = 0, row = 0; part < parts.size(); ++part) {
      int64_t count = winograd.partChannels[part];
      for (int64_t first = 0; first < count; first += blockChannels)
        blocks.push_back({part, first, std::min(blockChannels, count - first),
                          static_cast<int64_t>(row) + first});
      row += count;
    }
  }

  void run(const KernelCall &call) override {
    void *const *address = call.addresses;
    for (size_t part = 0; part < parts.size(); ++part) {
      int64_t count = winograd.partChannels[part];
      parts[part] = {static_cast<const float *>(*address++), count, count};
    }
    filter = static_cast<const float *>(*address++);
    if (!isResident)
      packed = reinterpret_cast<const float *>(packedWeight.get(
          call.sourceOf(parts.size()), call.id, [&](std::byte *copy) {
            packFilter(reinterpret_cast<float *>(copy), call.options.threads);
          }));
    to = Destination<float>::take(winograd.epilogue, call, address);

    int threads = threadsWorthUsing(static_cast<double>(numTiles()) * kPoints *
                                        static_cast<double>(channels * columns),
                                    call.options.threads);
    Grid grid = chooseGrid(threads);
    static std::atomic<uint64_t> numRuns = 0;
    uint64_t id = ++numRuns;
    parallelFor(grid.tasks(), threads,
                [=, this](int64_t task) { work(grid, task, id); });
  }

private:
  /// Adjacent channels of one part of the input.
  struct Block {
    size_t part;
    int64_t first, count;
    /// Its first channel among those of all parts.
    int64_t row;
  };

  /// The number of parts that the tiles and the output channels are cut into.
  struct Grid {
    int64_t tasks() const { return tileParts * columnParts; }

    int64_t tileParts, columnParts;
  };

  struct Buffers {
    Tile *tiles;
    /// The offset of each tile within a point of `inputs`, and of `products`.
    int64_t *inputRows, *productRows;
    Points inputs, filter, products;
    int64_t productColumns;
  };

  int64_t tilesAlong(const Window::Extent &extent) const {
    return divideRoundingUp(extent.output, kOutputs);
  }
  int64_t numTiles() const {
    return window.images * tilesAlong(window.y) * tilesAlong(window.x);
  }
  int64_t numPanels() const { return divideRoundingUp(columns, panel); }

  /// Each task transforms its own tiles and columns, so square ones waste the
  /// least.
  Grid chooseGrid(int threads) const {
    if (isResident)
      return {std::min(numTiles(),
                       roundUp(divideRoundingUp(numTiles(), kResidentTiles),
                               threads)),
              1};
    Grid best{};
    int64_t least = INT64_MAX;
    for (int64_t panels = 1; panels <= numPanels(); ++panels) {
      int64_t width = panels * panel;
      if (panels > 1 && width * kOutputs > kMaxProducts)
        break;
      Grid grid{divideRoundingUp(numTiles(), kMaxProducts / width),
                divideRoundingUp(numPanels(), panels)};
      for (int more = 0; more < threads && grid.tileParts <= numTiles();
           ++more, ++grid.tileParts) {
        // These are cycles for a vector of input channels.
        int64_t tiles = divideRoundingUp(numTiles(), grid.tileParts);
        int64_t cost = divideRoundingUp(grid.tasks(), threads) *
                       (18 * tiles * width + 100 * tiles + 100 * width);
        if (cost < least)
          std::tie(least, best) = std::pair(cost, grid);
      }
    }
    return best;
  }

  /// Returns the transformed filter, which each thread makes in its first task
  /// of a run.
  Points residentFilter(int64_t width, uint64_t runId) const {
    struct Resident {
      AlignedArray<float> memory{kPoints * staggered(kMaxResidentPairs)};
      uint64_t lastRunId = 0;
    };
    auto &[memory, lastRunId] =
        ThreadScratch::get<Resident>(ThreadScratch::ResidentFilter);
    Points points{memory.data(), staggered(channels * width)};
    if (std::exchange(lastRunId, runId) != runId)
      transformFilter(filterFrom(0, {0, columns}), channels, points, width);
    return points;
  }

  void work(Grid grid, int64_t task, uint64_t runId) const {
    int64_t maxTiles = divideRoundingUp(numTiles(), grid.tileParts);
    int64_t width = divideRoundingUp(numPanels(), grid.columnParts) * panel;
    int64_t inputStride = staggered(maxTiles * blockChannels);
    int64_t filterStride = isResident ? 0 : staggered(blockChannels * panel);
    int64_t productStride = staggered(maxTiles * width);
    Workspace workspace;
    auto [tiles, inputRows, productRows, inputs, weights, products] =
        workspace.arrays<Tile, int64_t, int64_t, float, float, float>(
            maxTiles, maxTiles, maxTiles, kPoints * inputStride,
            kPoints * filterStride, kPoints * productStride);
    for (int64_t tile = 0; tile < maxTiles; ++tile) {
      inputRows[tile] = tile * blockChannels;
      productRows[tile] = tile * width;
    }
    Buffers buffers{tiles,
                    inputRows,
                    productRows,
                    {inputs, inputStride},
                    isResident ? residentFilter(width, runId)
                               : Points{weights, filterStride},
                    {products, productStride},
                    width};

    runTask(
        buffers,
        Range::part(task / grid.columnParts, grid.tileParts, numTiles()),
        Range::part(task % grid.columnParts, grid.columnParts, columns, panel));
  }

  void runTask(const Buffers &buffers, Range indices, Range own) const {
    std::span tiles(buffers.tiles, indices.size());
    for (int64_t index = indices.first; index < indices.end; ++index)
      place(tiles[index - indices.first], index);
    for (const Block &block : blocks) {
      InputBlock part = parts[block.part];
      transformInputs(tiles,
                      {part.first + block.first, block.count, part.stride},
                      zeros.data(), buffers.inputs, blockChannels);
      for (int64_t first = own.first; first < own.end; first += panel)
        multiply(buffers, std::ssize(tiles), block, own,
                 {first, std::min(first + panel, own.end)});
    }
    finishTiles(tiles, buffers.products, buffers.productColumns,
                {parts, zeros.data(), filterFrom(0, own),
                 to.from(own.first, own.first), columns,
                 window.x.output * columns});
  }

  void place(Tile &tile, int64_t index) const {
    int64_t across = tilesAlong(window.x);
    int64_t left = index % across * kOutputs;
    int64_t top = index / across % tilesAlong(window.y) * kOutputs;
    int64_t image = index / across / tilesAlong(window.y);
    tile.out =
        ((image * window.y.output + top) * window.x.output + left) * columns;
    tile.rows = std::min<int64_t>(window.y.output - top, kOutputs);
    tile.columns = std::min<int64_t>(window.x.output - left, kOutputs);
    tile.energies = {};
    constexpr int kHalo = kInputs - kOutputs;
    for (int row = 0; row < kInputs; ++row) {
      int64_t y = window.y.firstInputOf(top) + row;
      bool isRead = row < tile.rows + kHalo && window.y.hasInput(y);
      for (int column = 0; column < kInputs; ++column) {
        int64_t x = window.x.firstInputOf(left) + column;
        tile.inputs[row * kInputs + column] =
            isRead && column < tile.columns + kHalo && window.x.hasInput(x)
                ? (image * window.y.input + y) * window.x.input + x
                : -1;
      }
    }
  }

  FilterBlock filterFrom(int64_t row, Range some) const {
    return {filter + row * columns + some.first, some.size(), columns,
            channels * columns};
  }

  /// The packed filter has all the taps of each input channel together, and all
  /// the input channels of each panel.
  int64_t packedOffset(int64_t row, int64_t column) const {
    return kTaps * (column * channels + row * panel);
  }

  void packFilter(float *copy, int threads) const {
    std::vector<int64_t> terms;
    for (int64_t row = 0; row < channels; ++row)
      for (int64_t tap = 0; tap < kTaps; ++tap)
        terms.push_back((tap * channels + row) * columns);
    parallelFor(numPanels(), threads, [&](int64_t index) {
      Range some = Range::part(index, numPanels(), columns, panel);
      pack(filter + some.first, terms, std::span(counting).first(some.size()),
           panel, copy + packedOffset(0, some.first));
    });
  }

  /// Adds the products of a block for `some` of the task's `own` columns.
  void multiply(const Buffers &buffers, int64_t tiles, const Block &block,
                Range own, Range some) const {
    Points weights = buffers.filter;
    int64_t rowStride = isResident ? buffers.productColumns : panel;
    if (isResident)
      weights.data += block.row * rowStride + some.first;
    else
      transformFilter(
          packed ? FilterBlock{packed + packedOffset(block.row, some.first),
                               some.size(), kTaps * panel, panel}
                 : filterFrom(block.row, some),
          block.count, weights, panel);

    // The products share the fetching of the filter's next block.
    const float *next = weights.data;
    int64_t bytesPerTerm = 0;
    int64_t termsPerPoint = block.count * divideRoundingUp(tiles, kTileRows) *
                            divideRoundingUp(some.size(), kernel.width);
    if (int64_t row = block.row + (some.end < own.end ? 0 : block.count);
        packed && row < channels) {
      next =
          packed + packedOffset(row, some.end < own.end ? some.end : own.first);
      bytesPerTerm = divideRoundingUp<int64_t>(
          packedOffset(std::min(block.count, channels - row), 0) *
              sizeof(float),
          kPoints * termsPerPoint);
    }
    for (int point = 0; point < kPoints; ++point) {
      kernel.run(
          {.depth = block.count,
           .columns = roundUp(some.size(), vectorBytes() / sizeof(float)),
           .lhs = buffers.inputs.data + point * buffers.inputs.stride,
           .lhsTerms = counting.data(),
           .rhs = weights.data + point * weights.stride,
           .rhsStride = rowStride,
           .panelStride = kernel.width,
           .to = {buffers.products.data + point * buffers.products.stride +
                  some.first - own.first},
           .accumulates = block.row > 0,
           .ahead = reinterpret_cast<const char *>(next) +
                    point * termsPerPoint * bytesPerTerm,
           .aheadBytes = bytesPerTerm},
          {buffers.inputRows, static_cast<size_t>(tiles)}, buffers.productRows);
    }
  }

  const Winograd &winograd;
  const Window &window;
  /// The numbers of input and of output channels.
  int64_t channels, columns;
  int64_t panel;
  bool isResident;
  int64_t blockChannels;
  AlignedArray<float> zeros;
  std::vector<InputBlock> parts;
  std::vector<Block> blocks;
  /// The offsets of adjacent terms.
  std::vector<int64_t> counting;
  PackedWeight packedWeight;
  TileKernel<float> kernel = TileKernel<float>::forHost(/*isLanewise=*/false);

  // The operands of the run in progress, beside `parts`.
  const float *filter = nullptr;
  const float *packed = nullptr;
  Destination<float> to{};
};

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Winograd &winograd) {
  return std::make_unique<WinogradKernel>(winograd);
}

} // namespace statelift::exec
