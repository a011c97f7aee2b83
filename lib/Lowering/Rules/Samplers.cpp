// Gamma, Poisson and binomial numbers. Each takes as many draws as it needs
// from a stretch of the stream that is its own. TensorFlow's kernels use a
// block's numbers from the last to the first, and so do these.

#include "Lowering/Builder/Library.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Philox.h"

#include <numbers>

namespace statelift::lowering {
namespace {

/// Parameters of every dtype are widened to this.
constexpr DType kReal = DType::Float64;
/// From this mean on, counts are drawn by rejection, and not one event at a
/// time.
constexpr double kLargeMean = 10;

/// One step towards a sample.
struct Step {
  Expr isAccepted, sample;
  /// What the next step starts from, unless the sample is accepted.
  Exprs state;
};

/// A way to draw samples, for some of an op's parameters.
struct Method {
  /// Vectors with an element for each of the op's parameters.
  Expr applies;
  Exprs parameters;
  /// The scalars that each sample's state starts as.
  Exprs start;
  int64_t blocksPerSample = kBlocksPerOutput;
};

using Stepper = function_ref<Step(const Stream &own, const Exprs &parameters,
                                  const Exprs &state)>;

/// Replaces the `samples` that `method` applies to. They are a matrix with a
/// column for each parameter.
///
/// Each trip of the loop takes one step in each of a number of lanes, and a
/// lane whose sample is accepted goes on to another. With a lane for each
/// sample, all would wait for the unluckiest.
Expr draw(const Stream &stream, const Expr &samples, const Method &method,
          Stepper step) {
  constexpr int64_t kLanes = 4096, kLeastSamplesPerLane = 8;
  Size count = samples.count();
  if (count == 0 || !mayBeSet(method.applies))
    return samples;
  Emitter &emit = samples.emitter();
  Size lanes = !isForEngine(emit)
                   ? count
                   : minSize(ceilDiv(count, kLeastSamplesPerLane), kLanes);
  Expr first = emit.iota(lanes, 0, indexDTypeFor(count));
  Exprs carried{flatten(samples),
                select(reduceMax(method.applies, 0), first, count)};
  for (const Expr &scalar : method.start)
    carried.push_back(broadcastTo(scalar, lanes));

  auto trip = [&](const Exprs &now) {
    const Expr &place = now[1];
    Expr row = place / samples.extent(1);
    Expr column = place - row * samples.extent(1);
    Exprs parameters;
    for (const Expr &parameter : method.parameters)
      parameters.push_back(take(parameter, column, 0));
    Expr number = convert(column * samples.extent(0) + row, DType::UInt64);
    Step taken = step(stream.skipped(number * method.blocksPerSample),
                      parameters, Exprs(now.begin() + 2, now.end()));
    Expr applies = take(method.applies, column, 0);
    Expr isDone = (taken.isAccepted | ~applies) & (place < count);
    Exprs next{scatterRows(now[0], select(isDone & applies, place, count),
                           convert(taken.sample, samples.dtype()), replace),
               select(isDone, place + lanes, place)};
    for (auto [scalar, state] : llvm::zip_equal(method.start, taken.state))
      next.push_back(select(isDone, scalar, state));
    return next;
  };
  return reshape(
      emit.iterate(
          carried, [&](const Exprs &now) { return now[1] < count; }, trip)[0],
      samples.sizes());
}

Exprs blockAt(const Stream &own, const Expr &number) {
  return own.skipped(convert(number, DType::UInt64)).block();
}

/// Marsaglia and Tsang, "A simple method for generating gamma variables". A
/// block gives two normal or two uniform numbers, and the second of each kind
/// is kept until it is needed.
Expr gamma(Node &n, const Stream &stream, const Expr &given, Size count) {
  Expr alphas = convert(flatten(given), kReal);
  Expr shapes = alphas + select(alphas < 1, like(alphas, 2. / 3), -1. / 3);
  Expr isExponential = abs(alphas - 1) < std::numeric_limits<double>::epsilon();
  Expr no = n.emit.scalar(0.0, DType::Bool);
  Expr zero = n.emit.scalar(0.0, kReal);

  Expr samples = n.emit.zeros({count, alphas.count()}, n.resultDType());
  samples = draw(stream, samples, {isExponential},
                 [&](const Stream &own, const Exprs &, const Exprs &) {
                   return Step{~no, -log(1 - toUniform(own.block(), kReal)[1])};
                 });
  return draw(
      stream, samples,
      {~isExponential,
       {alphas, shapes, 1. / 3 / sqrt(shapes)},
       {n.emit.scalar(0.0, DType::Int32), no, zero, no, zero}},
      [&](const Stream &own, const Exprs &parameters, const Exprs &state) {
        auto [alpha, d, c] =
            std::tie(parameters[0], parameters[1], parameters[2]);
        auto [used, hasNormal, keptNormal, hasUniform, keptUniform] =
            std::tuple(state[0], state[1], state[2], state[3], state[4]);
        Exprs normals = toNormal(blockAt(own, used), kReal);
        used = used + convert(~hasNormal, DType::Int32);
        Exprs uniforms = toUniform(blockAt(own, used), kReal);
        Expr x = select(hasNormal, keptNormal, normals[1]);
        Expr u = select(hasUniform, keptUniform, uniforms[1]);

        Expr root = 1 + c * x;
        Expr v = root * square(root);
        // A NaN passes this test and at times the squeeze, so its loop ends.
        Expr needsUniform = ~(root <= 0);
        Expr isAccepted =
            needsUniform & ((u < 1 - 0.0331 * square(square(x))) |
                            (log(u) < 0.5 * square(x) + d * (1 - v + log(v))));
        Expr sample = d * v;
        if (mayBeSet(alphas < 1)) {
          Expr boost = select(hasUniform, uniforms[1], uniforms[0]);
          sample = select(alpha < 1, sample * exp(log(boost) / alpha), sample);
        }
        return Step{isAccepted,
                    sample,
                    {used + convert(needsUniform & ~hasUniform, DType::Int32),
                     ~hasNormal, normals[0], hasUniform ^ needsUniform,
                     select(hasUniform, keptUniform, uniforms[0])}};
      });
}

/// Returns log(k!) less Stirling's approximation of Gamma(k + 1).
Expr stirlingCorrection(const Expr &k) {
  Expr inverse = 1 / (k + 1);
  return select(
      k == 0, 1 - std::log(2 * std::numbers::pi) / 2,
      inverse * polynomial(square(inverse), {1. / 1260, -1. / 360, 1. / 12}));
}

Expr logFactorial(const Expr &k) {
  return (k + 0.5) * log(k + 1) - (k + 1) + std::log(2 * std::numbers::pi) / 2 +
         stirlingCorrection(k);
}

/// The candidate of a transformed rejection, from Hörmann's "The transformed
/// rejection method for generating Poisson random variables" and "The
/// generation of binomial random variates". The names are those of the papers.
struct Candidate {
  Candidate(const Stream &own, const Expr &attempt, const Expr &a,
            const Expr &b) {
    Exprs numbers = toUniform(blockAt(own, attempt), kReal);
    Expr u = numbers[1] - 0.5;
    v = numbers[0];
    us = 0.5 - abs(u);
    offset = (2 * a / us + b) * u;
    hat = a / square(us) + b;
  }

  Expr isInSqueeze(const Expr &height) const {
    return (us >= 0.07) & (v <= height);
  }

  Expr v, us;
  /// The distance from the middle of the distribution, and the inverse of the
  /// hat function there.
  Expr offset, hat;
};

Expr poisson(Node &n, const Stream &stream, const Expr &given, Size count) {
  Expr rates = convert(flatten(given), kReal);
  Expr none = n.emit.scalar(0.0, DType::Int32);
  // A rate of infinity or NaN is its own sample.
  Expr samples =
      broadcastTo(convert(rates, n.resultDType()), {count, rates.count()});

  // Uniform numbers are multiplied until their product falls to exp(-rate).
  samples = draw(
      stream, samples,
      {rates < kLargeMean, {exp(-rates)}, {none, n.emit.scalar(1.0, kReal)}},
      [&](const Stream &own, const Exprs &limit, const Exprs &state) {
        Exprs factors = toUniform(blockAt(own, state[0]), kReal);
        Expr events = state[0] * std::ssize(factors);
        Expr product = state[1];
        for (const Expr &factor : llvm::reverse(factors)) {
          product = product * factor;
          events = events + convert(product > limit[0], DType::Int32);
        }
        return Step{product <= limit[0], events, {state[0] + 1, product}};
      });

  DType dtype = n.resultDType();
  double most = isInteger(dtype)
                    ? static_cast<double>(llvm::maxIntN(8 * sizeOf(dtype)))
                    : largestFinite(dtype);
  return draw(
      stream, samples,
      {(rates >= kLargeMean) & isFinite(rates),
       {rates, log(rates), 0.931 + 2.53 * sqrt(rates)},
       {none}},
      [&](const Stream &own, const Exprs &parameters, const Exprs &state) {
        auto [rate, logRate, b] =
            std::tie(parameters[0], parameters[1], parameters[2]);
        Candidate c(own, state[0], -0.059 + 0.02483 * b, b);
        Expr k = floor(c.offset + rate + 0.43);
        Expr isUnderDensity =
            (k >= 0) & ((c.us >= 0.013) | (c.v <= c.us)) &
            (log(c.v * (1.1239 + 1.1328 / (b - 3.4)) / c.hat) <=
             k * logRate - rate - logFactorial(k));
        // TensorFlow draws again if the dtype cannot hold the sample. Where the
        // rate is beyond it too, that would never end, so the sample saturates.
        Expr fits = (k <= most) | (rate > most);
        return Step{
            fits & (c.isInSqueeze(0.9277 - 3.6224 / (b - 2)) | isUnderDensity),
            k,
            {state[0] + 1}};
      });
}

/// Returns the logarithm of the probability of `k` successes over that of the
/// most likely number.
Expr logBinomialRatio(const Expr &k, const Expr &trials, const Expr &p) {
  Expr odds = p / (1 - p);
  Expr mode = floor((trials + 1) * p);
  return (mode + 0.5) * log((mode + 1) / (odds * (trials - mode + 1))) +
         (trials + 1) * log((trials - mode + 1) / (trials - k + 1)) +
         (k + 0.5) * log(odds * (trials - k + 1) / (k + 1)) +
         stirlingCorrection(mode) + stirlingCorrection(trials - mode) -
         stirlingCorrection(k) - stirlingCorrection(trials - k);
}

/// The numbers of trials and their probabilities are the op's last inputs.
Expr binomial(Node &n, const Stream &stream, const Sizes &shape) {
  constexpr int64_t kBlocksPerSmallSample = 42;
  Sizes common = broadcastShapes(n[-2].sizes(), n[-1].sizes());
  Expr counts = flatten(broadcastTo(n[-2], common));
  Expr given = flatten(broadcastTo(n[-1], common));
  // Whichever of successes and failures is rarer is counted.
  Expr rarer = min(given, 1 - given);
  Expr isLarge = counts * rarer >= kLargeMean;
  counts = convert(counts, kReal);
  rarer = convert(rarer, kReal);
  Expr isRandom = (counts > 0) & (rarer > 0);
  Expr none = n.emit.scalar(0.0, DType::Int32);
  Expr samples =
      broadcastTo(select(isNan(rarer) | isNan(counts), like(rarer, kNaN), 0),
                  {samplesOfEach(shape, common), counts.count()});

  // The geometric waits between events are added until they pass the trials.
  samples = draw(
      stream, samples,
      {isRandom & ~isLarge,
       {counts, log1p(-rarer)},
       {none, n.emit.scalar(0.0, kReal)},
       kBlocksPerSmallSample},
      [&](const Stream &own, const Exprs &parameters, const Exprs &state) {
        Exprs uniforms = toUniform(blockAt(own, state[0]), kReal);
        Expr events = state[0] * std::ssize(uniforms);
        Expr waited = state[1];
        for (const Expr &u : llvm::reverse(uniforms)) {
          waited = waited + ceil(log(u) / parameters[1]);
          events = events + convert(waited <= parameters[0], DType::Int32);
        }
        return Step{~(waited <= parameters[0]), events, {state[0] + 1, waited}};
      });
  samples =
      draw(stream, samples,
           {isRandom & isLarge,
            {counts, rarer, sqrt(counts * rarer * (1 - rarer))},
            {none}},
           [&](const Stream &own, const Exprs &parameters, const Exprs &state) {
             auto [trials, p, deviation] =
                 std::tie(parameters[0], parameters[1], parameters[2]);
             Expr b = 1.15 + 2.53 * deviation;
             Candidate c(own, state[0], -0.0873 + 0.0248 * b + 0.01 * p, b);
             Expr k = floor(c.offset + (trials * p + 0.5));
             Expr isUnderDensity =
                 (k >= 0) & (k <= trials) &
                 (log(c.v * (2.83 + 5.1 / b) * deviation / c.hat) <=
                  logBinomialRatio(k, trials, p));
             return Step{c.isInSqueeze(0.92 - 4.2 / b) | isUnderDensity,
                         k,
                         {state[0] + 1}};
           });
  samples =
      select(counts <= 0, 0,
             select(convert(given, kReal) > 0.5, counts - samples, samples));
  return reshape(convert(samples, n.resultDType()), shape);
}

Exprs binomialOfGenerator(Node &n) {
  Sizes shape = n.sizes(2, kVector);
  Sizes common = broadcastShapes(n[-2].sizes(), n[-1].sizes());
  Size reserved = common.product() * 50 * (samplesOfEach(shape, common) + 3);
  auto [stream, next] =
      reserveInGenerator(n, n.emit.number(reserved, DType::UInt64));
  return {binomial(n, stream, shape), next};
}

/// Returns a matrix with `count` rows, and a column for each of the `given`
/// parameters.
using Sampler = Expr (*)(Node &n, const Stream &stream, const Expr &given,
                         Size count);

/// The shape of a stateless op includes that of its parameters.
Expr stateless(Node &n, const Stream &stream, Sampler sampler) {
  Sizes shape = n.sizes(0, kVector);
  return reshape(sampler(n, stream, n[-1], samplesOfEach(shape, n[-1].sizes())),
                 shape);
}

Exprs stateful(Node &n, Sampler sampler) {
  Sizes samples = n.sizes(1, kVector);
  Sizes shape = joinSizes({samples, n[2].sizes()});
  auto [stream, next] = reserve(n, shape.product());
  return {reshape(sampler(n, stream, n[2], samples.product()), shape), next};
}

} // namespace

bool mayBeSet(const Expr &flags) {
  std::optional<Tensor> any = fixedValue(reduceMax(flags, allAxes(flags)));
  return !any || std::get<uint64_t>(any->get(0)) != 0;
}

Size samplesOfEach(const Sizes &shape, const Sizes &parameters) {
  require(shape.size() >= parameters.size() &&
              shape.takeBack(parameters.size()) == parameters,
          "its shape ", shape, " must end with that of its parameters, ",
          parameters);
  shape.product();
  return shape.dropBack(parameters.size()).product();
}

DType indexDTypeFor(Size count) {
  return count < INT32_MAX / 4 ? DType::Int32 : DType::Int64;
}

void addSamplerRules(RuleTable &ops) {
  ops.add("RandomGamma", Trait::DrawsFromStream,
          [](Node &n) { return stateful(n, gamma); });
  ops.add("StatelessRandomGammaV2",
          [](Node &n) { return stateless(n, Stream::fromSeed(n[1]), gamma); });
  ops.add("StatelessRandomGammaV3", [](Node &n) {
    return stateless(n, Stream::fromKeyAndCounter(n), gamma);
  });
  ops.add("RandomPoisson RandomPoissonV2", Trait::DrawsFromStream,
          [](Node &n) { return stateful(n, poisson); });
  ops.add("StatelessRandomPoisson", [](Node &n) {
    return stateless(n, Stream::fromSeed(n[1]), poisson);
  });
  ops.add("StatefulRandomBinomial", binomialOfGenerator);
  ops.add("StatelessRandomBinomial", [](Node &n) {
    return binomial(n, Stream::fromSeed(n[1]), n.sizes(0, kVector));
  });
}

} // namespace statelift::lowering
