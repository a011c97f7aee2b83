// Random numbers, drawn from Philox 4x32-10 (Salmon et al., "Parallel random
// numbers: as easy as 1, 2, 3") in the order in which TensorFlow's CPU kernels
// draw them.

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Orders.h"

#include <numbers>

namespace statelift::lowering {
namespace {

/// The number of Philox blocks by which TensorFlow advances the counter for
/// each number that an op returns.
constexpr int64_t kBlocksPerOutput = 256;

Expr lowWord(const Expr &x) { return convert(x, DType::UInt32); }
Expr highWord(const Expr &x) { return convert(x >> 32, DType::UInt32); }
Expr wide(const Expr &x) { return convert(x, DType::UInt64); }
Expr fromWords(const Expr &low, const Expr &high) {
  return wide(low) | wide(high) << 32;
}

int64_t numbersPerBlock(DType dtype) { return sizeOf(dtype) == 8 ? 2 : 4; }

/// Given a vector for each place in a block, returns the first `count` numbers
/// of the blocks in turn.
Expr interleave(const Exprs &places, Size count) {
  return sliceAxis(flatten(stack(places, -1)), 0, 0, count);
}

/// A key, and a counter of 128 bits. Each part is uint64.
struct Stream {
  Expr low, high, key;

  static Stream fromState(const Expr &state) {
    return {wide(at(state, 0)), wide(at(state, 1)), wide(at(state, 2))};
  }

  /// Reads a stateful op's stream from its variable, which holds 32-bit words,
  /// the low one first.
  static Stream fromHeld(const Expr &words) {
    auto part = [&](int64_t index) {
      return fromWords(at(words, 2 * index), at(words, 2 * index + 1));
    };
    return {part(0), part(1), part(2)};
  }

  /// A seed of two integers is scrambled into a key and the counter's top half.
  static Stream fromSeed(const Expr &seed) {
    require(seed.sizes() == Sizes{2}, "a seed must have the shape [2], not ",
            seed.sizes());
    Expr key =
        seed.emitter().scalar(uint64_t{0x02461e29'3ec8f720}, DType::UInt64);
    Exprs mixed = Stream{wide(at(seed, 0)), wide(at(seed, 1)), key}.block();
    return {like(key, 0), fromWords(mixed[2], mixed[3]),
            fromWords(mixed[0], mixed[1])};
  }

  Stream skipped(const Expr &blocks) const {
    Expr sum = low + blocks;
    return {sum, high + wide(sum < low), key};
  }

  Expr state() const { return stack({low, high, key}, 0); }
  Expr held() const {
    return stack({lowWord(low), highWord(low), lowWord(high), highWord(high),
                  lowWord(key), highWord(key)},
                 0);
  }

  /// Returns the four 32-bit words that Philox generates for the counter.
  Exprs block() const {
    Exprs words{lowWord(low), highWord(low), lowWord(high), highWord(high)};
    std::array keys{lowWord(key), highWord(key)};
    for (int round = 0; round < 10; ++round) {
      Expr first = wide(words[0]) * 0xD2511F53U;
      Expr second = wide(words[2]) * 0xCD9E8D57U;
      words = {highWord(second) ^ words[1] ^ keys[0], lowWord(second),
               highWord(first) ^ words[3] ^ keys[1], lowWord(first)};
      keys = {keys[0] + 0x9E3779B9U, keys[1] + 0xBB67AE85U};
    }
    return words;
  }

  /// Returns the blocks from the counter on that hold `count` numbers of
  /// `dtype`.
  Exprs blocksFor(Size count, DType dtype) const {
    return skipped(low.emitter().iota(ceilDiv(count, numbersPerBlock(dtype)), 0,
                                      DType::UInt64))
        .block();
  }

  Expr words(Size count) const {
    return interleave(blocksFor(count, DType::UInt32), count);
  }
};

/// Returns the numbers in [0, 1) whose mantissas are the low bits of a block's
/// words.
Exprs toUniform(Exprs block, DType dtype) {
  require(isFloat(dtype), ErrorKind::Unsupported, "it cannot give ", dtype);
  if (dtype == DType::Float64)
    block = {fromWords(block[1], block[0]), fromWords(block[3], block[2])};
  DType bits = *findDType(Kind::Unsigned, sizeOf(dtype));
  Expr one = bitcast(block[0].emitter().scalar(1.0, dtype), bits);
  Expr mantissa = (one & -one) - 1;
  for (Expr &word : block)
    word = bitcast((convert(word, bits) & mantissa) | one, dtype) - 1;
  return block;
}

/// Applies the Box-Muller transform to a block's pairs of uniform numbers.
Exprs toNormal(const Exprs &block, DType dtype) {
  Exprs numbers = toUniform(block, isHalf(dtype) ? DType::Float32 : dtype);
  for (size_t i = 0; i < numbers.size(); i += 2) {
    Expr radius = sqrt(-2 * log(max(numbers[i], 1e-7)));
    Expr angle = 2 * std::numbers::pi * numbers[i + 1];
    numbers[i] = sin(angle) * radius;
    numbers[i + 1] = cos(angle) * radius;
  }
  return numbers;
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

void requirePhilox(Node &n, int64_t input) {
  constexpr int64_t kPhilox = 1;
  constexpr int64_t kAutomatic = 3;
  Expr algorithm = n.tensor(input, kScalar);
  n.emit.check((algorithm == kPhilox) | (algorithm == kAutomatic),
               "only the Philox algorithm is supported, not number {}",
               {algorithm});
}

void requireVector(const Expr &x, int64_t least, StringRef name) {
  require(x.rank() == 1 && x.count() >= least, "its ", name,
          " must be a vector of at least ", least, " numbers, not of shape ",
          x.sizes());
}

/// A stateful op receives its stream's state as input 0. Returns that stream,
/// and its state after `count` outputs.
std::pair<Stream, Expr> reserve(Node &n, Size count) {
  n.ignore({"seed", "seed2"});
  Stream stream = Stream::fromHeld(n[0]);
  return {stream,
          stream.skipped(like(stream.low, count) * kBlocksPerOutput).held()};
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
    requirePhilox(n, 3);
    require(n[1].sizes() == Sizes{1}, "its key must have the shape [1], not ",
            n[1].sizes());
    requireVector(n[2], 2, "counter");
    return shaped(n, {at(n[2], 0), at(n[2], 1), n.scalar(1)},
                  n.sizes(0, kVector));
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
  requirePhilox(n, 1);
  requireVector(n[0], 3, "state");
  Expr blocks = n.tensor(2, kScalar) * kBlocksPerOutput;
  Expr next = Stream::fromState(n[0]).skipped(blocks).state();
  return {sliceAxis(n[0], 0, 0, 3),
          dynamicUpdate(n[0], convert(next, n[0].dtype()), {})};
}

/// A Fisher-Yates shuffle: each row in turn swaps with itself or a later one.
Exprs shuffle(Node &n) {
  n.ignore({"seed", "seed2"});
  Size size = n[1].rank() == 0 ? 0 : n[1].extent(0);
  if (Size(1).isSurelyAtLeast(size) || n[1].count() == 0)
    return {n[1], n[0]};
  Stream stream = Stream::fromHeld(n[0]);
  Expr words = stream.words(maxSize(size - 1, 1));
  Expr order = n.emit.repeat(
      size - 1, {n.emit.iota(size, 0)}, [&](Expr i, const Exprs &state) {
        Expr other =
            i + convert(take(words, i, 0) % convert(size - i, DType::UInt32),
                        DType::Int32);
        return Exprs{scatterRows(state[0], stack({i, other}, 0),
                                 take(state[0], stack({other, i}, 0), 0),
                                 replace)};
      })[0];
  return {take(n[1], order, 0),
          stream.skipped(like(stream.low, (size + 2) / 4)).held()};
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
          shuffle);
  ops.add("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg",
          keyAndCounter);
  ops.add("StatelessRandomGetAlg",
          [](Node &n) { return n.emit.scalar(1.0, DType::Int32); });
  ops.add("RngReadAndSkip", Trait::OrdersAllEffects, readAndSkip);
}

} // namespace statelift::lowering
