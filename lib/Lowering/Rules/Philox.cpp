#include "Lowering/Rules/Philox.h"

#include <numbers>

namespace statelift::lowering {
namespace {

Expr lowWord(const Expr &x) { return convert(x, DType::UInt32); }
Expr highWord(const Expr &x) { return convert(x >> 32, DType::UInt32); }
Expr wide(const Expr &x) { return convert(x, DType::UInt64); }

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

} // namespace

Expr fromWords(const Expr &low, const Expr &high) {
  return wide(low) | wide(high) << 32;
}

Stream Stream::fromHeld(const Expr &words) {
  auto part = [&](int64_t index) {
    return fromWords(at(words, 2 * index), at(words, 2 * index + 1));
  };
  return {part(0), part(1), part(2)};
}

Stream Stream::fromSeed(const Expr &seed) {
  require(seed.sizes() == Sizes{2}, "a seed must have the shape [2], not ",
          seed.sizes());
  Expr key =
      seed.emitter().scalar(uint64_t{0x02461e29'3ec8f720}, DType::UInt64);
  Exprs mixed = Stream{wide(at(seed, 0)), wide(at(seed, 1)), key}.block();
  return {like(key, 0), fromWords(mixed[2], mixed[3]),
          fromWords(mixed[0], mixed[1])};
}

Stream Stream::fromKeyAndCounter(Node &n) {
  requirePhilox(n, 3);
  require(n[1].sizes() == Sizes{1}, "its key must have the shape [1], not ",
          n[1].sizes());
  requireVector(n[2], 2, "counter");
  return {at(n[2], 0), at(n[2], 1), n.scalar(1)};
}

Stream Stream::skipped(const Expr &blocks) const {
  Expr sum = low + blocks;
  return {sum, high + wide(sum < low), key};
}

Expr Stream::held() const {
  return stack({lowWord(low), highWord(low), lowWord(high), highWord(high),
                lowWord(key), highWord(key)},
               0);
}

Exprs Stream::block() const {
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

Exprs Stream::blocksFor(Size count, DType dtype) const {
  return skipped(low.emitter().iota(ceilDiv(count, numbersPerBlock(dtype)), 0,
                                    DType::UInt64))
      .block();
}

std::pair<Stream, Expr> reserve(Node &n, Size count) {
  n.ignore({"seed", "seed2"});
  Stream stream = Stream::fromHeld(n[0]);
  return {stream,
          stream.skipped(like(stream.low, count) * kBlocksPerOutput).held()};
}

std::pair<Stream, Expr> reserveInGenerator(Node &n, const Expr &count) {
  requirePhilox(n, 1);
  Expr state = n[0];
  requireVector(state, 3, "state");
  Stream stream{wide(at(state, 0)), wide(at(state, 1)), wide(at(state, 2))};
  Stream next = stream.skipped(count * kBlocksPerOutput);
  Expr parts = stack({next.low, next.high, next.key}, 0);
  return {stream, dynamicUpdate(state, convert(parts, state.dtype()), {})};
}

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

} // namespace statelift::lowering
