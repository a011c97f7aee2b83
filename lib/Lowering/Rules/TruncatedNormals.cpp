// Normal numbers within given bounds, by the methods of Robert's "Simulation of
// truncated normal variables". Each sample starts in the stream where the one
// before it ended, so TensorFlow's results depend on how its threads share the
// work. These are those of a thread for each run of kRunLength samples.

#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Philox.h"

namespace statelift::lowering {
namespace {

constexpr int64_t kRunLength = 1024;
/// How far apart in the stream two threads start, for each sample between them.
constexpr int64_t kBlocksPerSample = 500;
constexpr int64_t kMostMisses = 1000;

/// The distributions of an op, with their bounds in standard deviations. Each
/// member is a vector.
struct Intervals {
  /// The parameters are the op's last four inputs.
  Intervals(Node &n, const Sizes &shape) {
    auto input = [&](int64_t index) {
      Expr x = flatten(broadcastTo(n[index], shape));
      return isHalf(x.dtype()) ? convert(x, DType::Float32) : x;
    };
    mean = input(-4);
    Expr deviation = input(-3), least = input(-2), most = input(-1);
    requireAtRunTime(deviation > 0, "the standard deviation ", deviation,
                     " is not positive");
    requireAtRunTime((least < most) & (isFinite(least) | isFinite(most)),
                     "the bounds ", least, " and ", most,
                     " must be in order, and one must be finite");
    // An interval in the lower tail is mirrored into the upper one.
    Expr isMirrored = (least == -kInfinity) | (most < mean);
    scale = select(isMirrored, -deviation, deviation);
    low = (select(isMirrored, most, least) - mean) / scale;
    high = (select(isMirrored, least, most) - mean) / scale;

    constexpr double kWide = 1.3;
    Expr root = sqrt(square(low) + 4);
    rate = (low + root) / 2;
    usesNormal = ((low < -kWide) & (high >= 0)) | ((high > kWide) & (low <= 0));
    usesUniform =
        ~usesNormal & (high - low < exp(0.5 + low * (low - root) / 4) / rate);
  }

  Intervals pick(const Expr &indices) const {
    Intervals picked = *this;
    for (Expr *member : {&picked.mean, &picked.scale, &picked.low, &picked.high,
                         &picked.rate, &picked.usesNormal, &picked.usesUniform})
      *member = take(*member, indices, 0);
    return picked;
  }

  Expr mean, scale, low, high;
  /// Candidates are normal, uniform, or else exponential with this rate.
  Expr usesNormal, usesUniform, rate;
};

struct Candidate {
  Expr z, isAccepted;
};

/// Returns the candidates at the start of `stream` for the `picked` ones of
/// `all` the intervals. Uniform candidates take two blocks, and the others one.
std::vector<Candidate> propose(const Stream &stream, const Intervals &all,
                               const Intervals &picked, DType dtype) {
  auto uniformsOf = [&](const Exprs &block) {
    Exprs numbers = toUniform(block, dtype);
    for (Expr &number : numbers)
      number = convert(number, picked.low.dtype());
    return numbers;
  };
  Exprs block = stream.block();
  Exprs first = uniformsOf(block);
  std::vector<Candidate> candidates(first.size(),
                                    {picked.low, like(picked.usesNormal, 0)});
  auto offer = [&](size_t place, const Expr &applies, const Expr &z,
                   const Expr &isAccepted) {
    Candidate &old = candidates[place];
    old = {select(applies, z, old.z),
           select(applies, isAccepted, old.isAccepted)};
  };

  if (mayBeSet(all.usesNormal))
    for (auto [place, z] : llvm::enumerate(toNormal(block, dtype)))
      offer(place, picked.usesNormal, z,
            (picked.low <= z) & (z <= picked.high));
  if (mayBeSet(all.usesUniform))
    for (auto [place, u] : llvm::enumerate(
             uniformsOf(stream.skipped(like(stream.key, 1)).block()))) {
      Expr z = first[place] * (picked.high - picked.low) + picked.low;
      offer(place, picked.usesUniform, z,
            u <= exp((square(max(picked.low, 0)) - square(z)) / 2));
    }
  if (mayBeSet(~(all.usesNormal | all.usesUniform)))
    for (size_t place = 0; place < first.size(); place += 2) {
      Expr z = picked.low - log(first[place]) / picked.rate;
      offer(place, ~(picked.usesNormal | picked.usesUniform), z,
            (first[place + 1] <= exp(-square(picked.rate - z) / 2)) &
                (z < picked.high));
    }
  return candidates;
}

/// Returns `count` samples, in batches of `batchLength` for each interval in
/// turn. The last interval serves all further batches. A batch leaves the rest
/// of its last block unused.
Expr drawWithin(Node &n, const Stream &stream, const Intervals &intervals,
                Size count, Size batchLength) {
  DType dtype = n.resultDType();
  Expr samples = n.emit.zeros(count, dtype);
  if (count == 0)
    return samples;
  Expr starts =
      n.emit.iota(ceilDiv(count, kRunLength), 0, indexDTypeFor(count)) *
      kRunLength;
  Expr ends = min(starts + kRunLength, count);
  // Each run has its next place, its next block, and the number of trips since
  // it accepted a candidate.
  enum : uint8_t { Samples, Place, Block, Misses };
  auto trip = [&](const Exprs &now) {
    Expr batch = now[Place] / batchLength;
    Expr end = min((batch + 1) * batchLength, ends);
    Intervals picked = intervals.pick(batch);
    Expr place = now[Place];
    Exprs places, values;
    for (auto [z, isAccepted] :
         propose(stream.skipped(now[Block]), intervals, picked, dtype)) {
      Expr isKept = isAccepted & (place < end);
      places.push_back(select(isKept, place, count));
      values.push_back(convert(z * picked.scale + picked.mean, dtype));
      place = place + convert(isKept, place.dtype());
    }
    return Exprs{
        scatterRows(now[Samples], stack(places, 0), stack(values, 0), replace),
        place, now[Block] + 1 + convert(picked.usesUniform, DType::UInt64),
        select(place > now[Place], 0, now[Misses] + 1)};
  };
  Exprs last = n.emit.iterate(
      {samples, starts, convert(starts, DType::UInt64) * kBlocksPerSample,
       like(starts, 0)},
      [&](const Exprs &now) {
        return (now[Place] < ends) & (now[Misses] < kMostMisses);
      },
      trip);
  requireAtRunTime(
      last[Place] == ends,
      "it finds no sample within its bounds, which are too far from the mean");
  return last[Samples];
}

/// The parameters have the last axes of the shape.
Expr stateless(Node &n) {
  Sizes shape = n.sizes(0, kVector);
  Sizes common;
  for (const Expr &parameter : n.inputs(2))
    common = broadcastShapes(common, parameter.sizes());
  Size each = samplesOfEach(shape, common);
  Expr samples = drawWithin(n, Stream::fromSeed(n[1]), Intervals(n, common),
                            shape.product(), each);
  return reshape(transpose(reshape(samples, {common.product(), each}), {1, 0}),
                 shape);
}

/// The parameters have the first axis of the shape. TensorFlow cuts the samples
/// of a single distribution into batches of its own.
Exprs stateful(Node &n) {
  constexpr int64_t kOwnBatchLength = 100;
  n.ignore({"seed", "seed2"});
  Sizes shape = n.sizes(1, kVector);
  require(!shape.empty(), "its shape must have an axis");
  n.requireRanks(
      {kScalarOrVector, kScalarOrVector, kScalarOrVector, kScalarOrVector}, 2);
  Size count = shape.product();
  bool isSingle =
      llvm::all_of(n.inputs(2), [](const Expr &x) { return x.count() == 1; });
  Size length = isSingle ? kOwnBatchLength : shape.dropFront().product();
  Size batches = isSingle ? ceilDiv(count, kOwnBatchLength) : shape[0];
  Stream stream = Stream::fromHeld(n[0]);
  Expr samples = drawWithin(n, stream, Intervals(n, isSingle ? 1 : batches),
                            count, length);
  return {
      reshape(samples, shape),
      stream
          .skipped(like(stream.low, batches * (length + 3)) * kBlocksPerSample)
          .held()};
}

} // namespace

void addTruncatedNormalRules(RuleTable &ops) {
  ops.add("ParameterizedTruncatedNormal", Trait::DrawsFromStream, stateful);
  ops.add("StatelessParameterizedTruncatedNormal", stateless);
}

} // namespace statelift::lowering
