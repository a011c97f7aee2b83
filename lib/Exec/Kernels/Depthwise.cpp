// A task goes down its part of the images in bands of a few rows. For each, it
// expands the input rows that it lacks into a ring, convolves them, and
// projects the result. Tasks of adjacent rows both expand the rows that they
// share, so where an image has few rows, tasks take channels instead. The
// projection, which needs all channels, then runs after them.

#include "Exec/Kernels/Depthwise.h"

#include "Exec/Kernels/AlignedArray.h"
#include "Exec/Kernels/Caches.h"
#include "Exec/Kernels/DepthwiseRow.h"
#include "Exec/Kernels/Workspace.h"
#include "Exec/Threads.h"

#include <algorithm>

namespace statelift::exec {
namespace {

/// The input rows under the filter take about this much of the first-level
/// cache, for a group of channels.
constexpr int64_t kWindowBytes = 16 << 10;
/// A group has a multiple of this many channels, which fills the widest tile.
constexpr int64_t kGroupStep = 32;
/// A band has at least this many pixels, since it reads all the weights.
constexpr int64_t kMinBandPixels = 48;
/// A longer row is convolved in pieces, which threads can share.
constexpr int64_t kMaxPiecePixels = 448;
/// Tasks of rows may repeat up to one in this many rows of the expansion.
constexpr int64_t kRowsPerRepeat = 6;
constexpr int64_t kTasksPerThread = 4;

/// Returns the size of the ring and the band, which share the second-level
/// cache with the weights.
int64_t bandBytes() {
  constexpr int64_t kLeastBytes = 192 << 10, kMostBytes = 512 << 10;
  return std::clamp(secondLevelBytes() / 2, kLeastBytes, kMostBytes);
}

/// The kernel of a stage, and its own view of a call.
class StageKernel {
public:
  explicit StageKernel(const Depthwise::Stage &stage)
      : kernel(makeKernel(stage.contraction)),
        addresses(stage.numOperands + 1) {}

  ContractionKernel *operator->() const { return kernel.get(); }

  /// Calls `method`. The stage's operands after `lhs` are those of `call` from
  /// index `rest` on.
  void with(void (ContractionKernel::*method)(const KernelCall &),
            const KernelCall &call, size_t rest, void *lhs, void *out) {
    addresses.front() = lhs;
    std::copy_n(call.addresses + rest, addresses.size() - 2, &addresses[1]);
    addresses.back() = out;
    auto sourceOf = [&](size_t operand) {
      return operand == 0 ? DerivedSource() : call.sourceOf(rest + operand - 1);
    };
    (*kernel.*method)(
        {addresses.data(), call.options, sourceOf, call.id, call.routines});
  }

private:
  std::unique_ptr<ContractionKernel> kernel;
  std::vector<void *> addresses;
};

class DepthwiseKernel : public LibraryKernel {
public:
  explicit DepthwiseKernel(const Depthwise &depthwise)
      : depthwise(depthwise), window(depthwise.window),
        channels(depthwise.epilogue.channels), zeros(channels) {
    std::fill_n(zeros.data(), channels, 0);
    if (depthwise.expansion)
      expansion.emplace(*depthwise.expansion);
    if (depthwise.projection)
      projection.emplace(*depthwise.projection);
  }

  void resize() override {
    for (std::optional<StageKernel> *stage : {&expansion, &projection})
      if (*stage)
        (**stage)->resize();
  }

  void run(const KernelCall &call) override {
    size_t next = expansion ? depthwise.expansion->numOperands : 1;
    setForTasks(input, static_cast<float *>(call.addresses[0]));
    setForTasks(filter, static_cast<const float *>(call.addresses[next++]));
    // With a projection, the address that this takes as the result is not used.
    setForTasks(to, Destination<float>::take(depthwise.epilogue, call,
                                             call.addresses + next));
    next += std::ranges::count_if(to.steps, &EpilogueStep::hasOperand);
    setForTasks(
        result,
        static_cast<float *>(
            call.addresses[projection
                               ? next + depthwise.projection->numOperands - 1
                               : next]));
    if (expansion)
      expansion->with(&ContractionKernel::prepare, call, 1, input, nullptr);

    int threads = threadsWorthUsing(multiplications(), call.options.threads);
    if (!prefersChannels(threads)) {
      if (projection)
        projection->with(&ContractionKernel::prepare, call, next, nullptr,
                         result);
      return runByRows(threads);
    }
    if (!projection)
      return runByChannels(threads, result);
    Workspace workspace;
    auto [convolved] =
        workspace.arrays<float>(numRows() * window.x.output * channels);
    runByChannels(threads, convolved);
    projection->with(&ContractionKernel::run, call, next, convolved, result);
  }

private:
  /// The rows are numbered through all the images.
  struct Task {
    Range rows, pixels, channels;
    /// The whole result of the convolution, or null if the task projects it.
    float *out;
  };

  /// What a task holds while it goes down an image.
  struct Buffers {
    int64_t ringRows;
    float *ring;
    float *band;
    const float **inputs;
  };

  int64_t numRows() const { return window.images * window.y.output; }

  int64_t projectedChannels() const {
    return projection ? depthwise.projection->contraction.epilogue.channels : 0;
  }

  double multiplications() const {
    // A stage's store costs about as much as 16 multiplications.
    int64_t perElement = window.y.taps * window.x.taps + projectedChannels() +
                         (expansion ? 64 : 16);
    return static_cast<double>(numRows() * window.x.output * channels) *
           static_cast<double>(perElement);
  }

  /// The number of input rows that two tasks of adjacent rows both read.
  int64_t sharedRows() const {
    return std::max<int64_t>(window.y.taps - window.y.stride, 0);
  }

  bool prefersChannels(int threads) const {
    return expansion && threads > 1 && window.images % threads != 0 &&
           channels >= 2 * threads * (*expansion)->panelWidth() &&
           sharedRows() * (threads - 1) * kRowsPerRepeat >
               window.images * window.y.input;
  }

  void runByChannels(int threads, float *out) const {
    int64_t width = (*expansion)->panelWidth();
    // There are no spare tasks, since each would prepare all the rows again.
    parallelFor(threads, threads, [&](int64_t index) {
      runTask({{0, numRows()},
               {0, window.x.output},
               Range::part(index, threads, channels, width),
               out});
    });
  }

  void runByRows(int threads) const {
    int64_t pieces =
        expansion ? 1 : divideRoundingUp(window.x.output, kMaxPiecePixels);
    // Spare tasks make up for a thread that is held up, if they cost little.
    int64_t rowsOfTask = std::max(
        divideRoundingUp(4 * kMinBandPixels, window.x.output),
        expansion ? 4 * kRowsPerRepeat * sharedRows() / window.y.stride : 1);
    int64_t parts = threads == 1
                        ? 1
                        : threads * std::clamp<int64_t>(
                                        numRows() / threads /
                                            std::max<int64_t>(rowsOfTask, 1),
                                        1, kTasksPerThread);
    parts = std::min(parts, numRows());
    parallelFor(parts * pieces, threads, [&](int64_t index) {
      runTask({Range::part(index / pieces, parts, numRows()),
               Range::part(index % pieces, pieces, window.x.output),
               {0, channels},
               projection ? nullptr : result});
    });
  }

  int64_t bandRowsFor(const Task &task) const {
    int64_t pixels = task.pixels.size();
    int64_t rowBytes = (pixels + window.y.stride * window.x.inputsFor(pixels)) *
                       task.channels.size() * int64_t{sizeof(float)};
    int64_t most = std::max(bandBytes() / rowBytes,
                            divideRoundingUp(kMinBandPixels, pixels));
    // Equal bands leave none of them short.
    int64_t rows = std::min(task.rows.size(), window.y.output);
    return divideRoundingUp(rows, std::max<int64_t>(rows / most, 1));
  }

  void runTask(const Task &task) const {
    int64_t bandRows = bandRowsFor(task);
    int64_t inputRows = window.y.inputsFor(bandRows);
    int64_t ringRows = std::min(inputRows, window.y.input);
    Workspace workspace;
    auto [ring, band, inputs] = workspace.arrays<float, float, const float *>(
        expansion ? ringRows * window.x.input * channels : 0,
        task.out ? 0 : bandRows * task.pixels.size() * channels,
        inputRows * window.x.inputsFor(task.pixels.size()));
    Buffers buffers{ringRows, ring, band, inputs};

    for (int64_t row = task.rows.first; row < task.rows.end;) {
      int64_t image = row / window.y.output;
      int64_t top = image * window.y.output;
      int64_t end = std::min(task.rows.end - top, window.y.output);
      int64_t expanded = 0;
      for (int64_t y = row - top; y < end; y += bandRows) {
        Range rows{y, std::min(y + bandRows, end)};
        int64_t first = window.y.firstInputOf(y);
        Range read{first, first + window.y.inputsFor(rows.size())};
        if (expansion)
          expand(task, buffers, image,
                 {std::max(read.first, expanded),
                  std::min(read.end, window.y.input)});
        expanded = std::max(expanded, read.end);
        listInputs(task, buffers, image, read);
        convolve(task, buffers, {top + rows.first, top + rows.end});
      }
      row = top + end;
    }
  }

  void expand(const Task &task, const Buffers &buffers, int64_t image,
              Range rows) const {
    int64_t width = window.x.input;
    for (int64_t y = rows.first; y < rows.end;) {
      int64_t slot = y % buffers.ringRows;
      int64_t count = std::min(rows.end - y, buffers.ringRows - slot);
      int64_t pixel = (image * window.y.input + y) * width;
      (*expansion)
          ->runPart(input, buffers.ring + (slot * width - pixel) * channels,
                    {pixel, pixel + count * width}, task.channels);
      y += count;
    }
  }

  void listInputs(const Task &task, const Buffers &buffers, int64_t image,
                  Range rows) const {
    int64_t first = window.x.firstInputOf(task.pixels.first);
    int64_t count = window.x.inputsFor(task.pixels.size());
    const float **next = buffers.inputs;
    std::fill_n(next, rows.size() * count, zeros.data());
    for (int64_t y = rows.first; y < rows.end; ++y, next += count) {
      if (!window.y.hasInput(y))
        continue;
      int64_t rowSize = window.x.input * channels;
      const float *row = expansion
                             ? buffers.ring + y % buffers.ringRows * rowSize
                             : input + (image * window.y.input + y) * rowSize;
      int64_t end = std::min(first + count, window.x.input);
      for (int64_t x = std::max<int64_t>(first, 0); x < end; ++x)
        next[x - first] = row + x * channels;
    }
  }

  void convolve(const Task &task, const Buffers &buffers, Range rows) const {
    int64_t pixels = task.pixels.size();
    int64_t inputsPerRow = window.x.inputsFor(pixels);
    auto firstPixelOf = [&](int64_t y) {
      return (rows.first + y) * window.x.output + task.pixels.first;
    };
    auto destinationOf = [&](int64_t y) {
      Destination<float> part = to.from(firstPixelOf(y) * channels, 0);
      part.out = task.out ? task.out + firstPixelOf(y) * channels
                          : buffers.band + y * pixels * channels;
      return part;
    };

    int64_t groupSize = channelsPerGroup(inputsPerRow);
    for (int64_t first = task.channels.first; first < task.channels.end;
         first += groupSize)
      for (int64_t y = 0; y < rows.size(); ++y)
        runDepthwiseRow({window, pixels, channels, first,
                         std::min(first + groupSize, task.channels.end),
                         buffers.inputs + y * window.y.stride * inputsPerRow,
                         inputsPerRow, filter, destinationOf(y)});

    for (int64_t y = 0; to.activation && y < rows.size(); ++y)
      activate(destinationOf(y), task);
    if (task.out)
      return;
    if (pixels == window.x.output)
      return project(buffers.band, {rows.first * pixels, rows.end * pixels});
    // The pieces of different rows are not adjacent.
    for (int64_t y = 0; y < rows.size(); ++y)
      project(destinationOf(y).out,
              {firstPixelOf(y), firstPixelOf(y) + pixels});
  }

  void activate(const Destination<float> &row, const Task &task) const {
    if (task.channels.size() == channels)
      return row.activate(0, task.pixels.size() * channels);
    for (int64_t x = 0; x < task.pixels.size(); ++x)
      row.activate(x * channels + task.channels.first, task.channels.size());
  }

  /// A group of channels goes down the whole band before the next one starts.
  /// The input rows that adjacent outputs share are then still in the
  /// first-level cache.
  int64_t channelsPerGroup(int64_t inputsPerRow) const {
    int64_t stepBytes =
        window.y.taps * inputsPerRow * kGroupStep * int64_t{sizeof(float)};
    return std::max<int64_t>(kWindowBytes / stepBytes, 1) * kGroupStep;
  }

  void project(const float *band, Range pixels) const {
    (*projection)
        ->runPart(band - pixels.first * channels, result, pixels,
                  {0, projectedChannels()});
  }

  const Depthwise &depthwise;
  const Window &window;
  int64_t channels;
  AlignedArray<float> zeros;
  std::optional<StageKernel> expansion, projection;

  // The operands of the run in progress.
  float *input = nullptr;
  const float *filter = nullptr;
  Destination<float> to{};
  float *result = nullptr;
};

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Depthwise &depthwise) {
  return std::make_unique<DepthwiseKernel>(depthwise);
}

} // namespace statelift::exec
