// Uniform, normal and categorical numbers and shuffles, drawn in the order in
// which TensorFlow's CPU kernels draw them.

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Orders.h"
#include "Lowering/Rules/Philox.h"

namespace statelift::lowering {
namespace {

/// Given a vector for each place in a block, returns the first `count` numbers
/// of the blocks in turn.
Expr interleave(const Exprs &places, Size count) {
  return sliceAxis(flatten(stack(places, -1)), 0, 0, count);
}

Expr drawUniform(const Stream &stream, Size count, DType dtype) {
  return interleave(toUniform(stream.blocksFor(count, dtype), dtype), count);
}

/// A function that draws `count` numbers of the dtype of the op's result.
using Distribution = Expr (*)(Node &n, const Stream &stream, Size count);

Expr uniform(Node &n, const Stream &stream, Size count) {
  return drawUniform(stream, count, n.resultDType());
}

Expr normal(Node &n, const Stream &stream, Size count) {
  DType dtype = n.resultDType();
  return convert(
      interleave(toNormal(stream.blocksFor(count, dtype), dtype), count),
      dtype);
}

/// Each group of outputs that would fill one block has a stream of its own, and
/// takes the first draws from it that lie within two standard deviations.
Expr truncatedNormal(Node &n, const Stream &stream, Size count) {
  DType dtype = n.resultDType();
  int64_t group = numbersPerBlock(dtype);
  Size groups = ceilDiv(count, group);
  // The state is each place of the groups, how many of those are filled, and
  // the number of blocks that have been tried.
  Exprs state(group,
              n.emit.zeros(groups, isHalf(dtype) ? DType::Float32 : dtype));
  state.push_back(n.emit.zeros(groups, DType::Int32));
  state.push_back(n.emit.scalar(0.0, DType::UInt64));
  state = n.emit.iterate(
      state, [&](const Exprs &s) { return s[group] < group; },
      [&](Exprs s) {
        Expr starts = n.emit.iota(groups, 0, DType::UInt64) *
                      (group * kBlocksPerOutput / 4);
        for (const Expr &draw :
             toNormal(stream.skipped(starts + s.back()).block(), dtype)) {
          // A draw that is rejected is overwritten by the next.
          for (int64_t place = 0; place < group; ++place)
            s[place] = select(s[group] == place, draw, s[place]);
          s[group] = s[group] + convert(abs(draw) < 2, DType::Int32);
        }
        s.back() = s.back() + 1;
        return s;
      });
  state.resize(group);
  return convert(interleave(state, count), dtype);
}

Expr anyInteger(Node &n, const Stream &stream, Size count) {
  DType dtype = n.resultDType();
  Exprs block = stream.blocksFor(count, dtype);
  if (numbersPerBlock(dtype) == 2)
    block = {fromWords(block[0], block[1]), fromWords(block[2], block[3])};
  return convert(interleave(block, count), dtype);
}

/// The bounds are the op's last inputs.
Expr boundedInteger(Node &n, const Stream &stream, Size count) {
  Expr least = n.tensor(-2, kScalar);
  Expr limit = n.tensor(-1, kScalar);
  if (count != 0)
    n.emit.check(least < limit, "the least value {} is not below the limit {}",
                 {least, limit});
  DType bits = *findDType(Kind::Unsigned, sizeOf(least.dtype()));
  return least + convert(convert(anyInteger(n, stream, count), bits) %
                             convert(limit - least, bits),
                         least.dtype());
}

/// Checks the logits, which are input `logits`, and returns the number of
/// samples, which is the next input.
Size numSamples(Node &n, int64_t logits) {
  require(n[logits].rank() == 2 && n[logits].extent(1) > 0,
          "its logits must be a matrix with at least one class, not of shape ",
          n[logits].sizes());
  n.requireRanks({kScalar}, logits + 1);
  Size samples = n.size(logits + 1);
  Sizes{n[logits].extent(0), samples}.product();
  return samples;
}

Expr categorical(Node &n, const Stream &stream, const Expr &logits,
                 Size samples) {
  Expr finite =
      select(isFinite(logits), convert(logits, DType::Float64), -kInfinity);
  Expr weights =
      select(isFinite(logits), exp(finite - reduceMax(finite, 1, Keep)), 0);
  Expr cumulative = accumulate(weights, 1, 0, add);
  Sizes shape{logits.extent(0), samples};
  Expr draws =
      reshape(drawUniform(stream, shape.product(), DType::Float64), shape);
  Expr total = sliceAxis(cumulative, 1, logits.extent(1) - 1, logits.extent(1));
  return search(cumulative, draws * total, /*afterEqual=*/true,
                n.resultDType());
}

void addDistribution(RuleTable &ops, StringRef stateful, StringRef stateless,
                     Distribution draw) {
  auto shaped = [=](Node &n, const Stream &stream, const Sizes &shape) {
    return reshape(draw(n, stream, shape.product()), shape);
  };
  ops.add(text("Stateless", stateless), [=](Node &n) {
    return shaped(n, Stream::fromSeed(n[1]), n.sizes(0, kVector));
  });
  ops.add(text("Stateless", stateless, "V2"), [=](Node &n) {
    return shaped(n, Stream::fromKeyAndCounter(n), n.sizes(0, kVector));
  });
  if (!stateful.empty())
    ops.add(stateful, Trait::DrawsFromStream, [=](Node &n) {
      Sizes shape = n.sizes(1, kVector);
      auto [stream, next] = reserve(n, shape.product());
      return Exprs{shaped(n, stream, shape), next};
    });
}

Exprs keyAndCounter(Node &n) {
  Stream stream = Stream::fromSeed(n[0]);
  Exprs results{expandDims(stream.key, 0), stack({stream.low, stream.high}, 0)};
  results.resize(n.numResults(), n.emit.scalar(1.0, DType::Int32));
  return results;
}

/// Returns a tf.random.Generator's state before and after it is advanced.
Exprs readAndSkip(Node &n) {
  Expr next = reserveInGenerator(n, n.tensor(2, kScalar)).second;
  return {sliceAxis(n[0], 0, 0, 3), next};
}

/// A Fisher-Yates shuffle: each row in turn swaps with itself or a later one.
/// Returns the rows, and the stream after its draws.
std::pair<Expr, Stream> shuffle(Node &n, const Expr &x, const Stream &stream) {
  Size size = x.rank() == 0 ? 0 : x.extent(0);
  if (Size(1).isSurelyAtLeast(size) || x.count() == 0)
    return {x, stream};
  Size numSwaps = maxSize(size - 1, 1);
  Expr words = interleave(stream.blocksFor(numSwaps, DType::UInt32), numSwaps);
  Expr order = n.emit.repeat(
      size - 1, {n.emit.iota(size, 0)}, [&](Expr i, const Exprs &state) {
        Expr other =
            i + convert(take(words, i, 0) % convert(size - i, DType::UInt32),
                        DType::Int32);
        return Exprs{scatterRows(state[0], stack({i, other}, 0),
                                 take(state[0], stack({other, i}, 0), 0),
                                 replace)};
      })[0];
  return {take(x, order, 0), stream.skipped(like(stream.low, (size + 2) / 4))};
}

} // namespace

void addRandomRules(RuleTable &ops) {
  addDistribution(ops, "RandomUniform", "RandomUniform", uniform);
  addDistribution(ops, "RandomUniformInt", "RandomUniformInt", boundedInteger);
  addDistribution(ops, "", "RandomUniformFullInt", anyInteger);
  addDistribution(ops, "RandomStandardNormal", "RandomNormal", normal);
  addDistribution(ops, "TruncatedNormal", "TruncatedNormal", truncatedNormal);
  ops.add("StatelessMultinomial", [](Node &n) {
    return categorical(n, Stream::fromSeed(n[2]), n[0], numSamples(n, 0));
  });
  ops.add("Multinomial", Trait::DrawsFromStream, [](Node &n) {
    Size samples = numSamples(n, 1);
    // Each sample takes a double, which is two words.
    Size perRow = (samples + 3) / 4 * 4 * 2;
    auto [stream, next] = reserve(n, n[1].extent(0) * perRow);
    return Exprs{categorical(n, stream, n[1], samples), next};
  });
  ops.add("RandomShuffle", Trait::OnlyMovesElements | Trait::DrawsFromStream,
          [](Node &n) {
            n.ignore({"seed", "seed2"});
            auto [rows, next] = shuffle(n, n[1], Stream::fromHeld(n[0]));
            return Exprs{rows, next.held()};
          });
  ops.add("StatelessShuffle", Trait::OnlyMovesElements, [](Node &n) {
    return shuffle(n, n[0], Stream::fromKeyAndCounter(n)).first;
  });
  ops.add("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg",
          keyAndCounter);
  ops.add("StatelessRandomGetAlg",
          [](Node &n) { return n.emit.scalar(1.0, DType::Int32); });
  ops.add("RngReadAndSkip", Trait::OrdersAllEffects, readAndSkip);
  addSamplerRules(ops);
  addTruncatedNormalRules(ops);
}

} // namespace statelift::lowering
