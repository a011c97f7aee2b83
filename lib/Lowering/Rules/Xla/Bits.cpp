// Operations that are defined by the bits of their results.

#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/Xla/Operations.h"

namespace statelift::lowering::xla {
namespace {

Exprs wordsOf(const Expr &x) {
  return {convert(x, DType::UInt32), convert(x >> 32, DType::UInt32)};
}

/// The state holds the key and then the counter. If it lacks the counter's high
/// half, the key stands in for that.
Exprs philoxBits(const Expr &state, const Sizes &shape, DType dtype) {
  constexpr int64_t kPhilox = 1;
  Emitter &emit = state.emitter();
  bool isWhole = state.count() == 3;
  Expr low = at(state, 1);
  Expr high = at(state, isWhole ? 2 : 0);
  Expr bits =
      lowerAs("StatelessRandomUniformFullIntV2",
              {emit.vector(shape, DType::Int64), sliceAxis(state, 0, 0, 1),
               stack({low, high}, 0), emit.number(kPhilox)},
              dtype)[0];
  Expr next = low + ceilDiv(shape.product(), 16 / sizeOf(dtype));
  Exprs advanced{at(state, 0), next};
  if (isWhole)
    advanced.push_back(high + convert(next < low, DType::UInt64));
  return {stack(advanced, 0), bits};
}

/// Each counter gives 64 bits. For narrower numbers, its two words are
/// neighbours along the first even axis, or else along the longest.
Exprs threefryBits(const Expr &state, Sizes shape, DType dtype) {
  Emitter &emit = state.emitter();
  auto draw = [&](const Sizes &counters) {
    Size count = counters.product();
    Expr offsets = reshape(emit.iota(count, 0, DType::UInt64), counters);
    Exprs drawn =
        threefry(wordsOf(at(state, 0)), wordsOf(at(state, 1) + offsets));
    drawn.push_back(dynamicUpdate(state, sliceAxis(state, 0, 1, 2) + count,
                                  {emit.number(1)}));
    return drawn;
  };
  if (dtype == DType::UInt64) {
    Exprs drawn = draw(shape);
    return {drawn[2], convert(drawn[0], dtype) | convert(drawn[1], dtype)
                                                     << 32};
  }
  Sizes halved = shape.empty() ? Sizes{1} : shape;
  Size *split = llvm::find_if(halved, [](Size size) { return size % 2 == 0; });
  if (split == halved.end())
    split = llvm::max_element(halved);
  int64_t axis = split - halved.begin();
  Size length = std::exchange(*split, ceilDiv(*split, 2));
  Exprs drawn = draw(halved);
  *split *= 2;
  Expr words = reshape(stack({drawn[0], drawn[1]}, axis + 1), halved);
  return {drawn[2], reshape(sliceAxis(words, axis, 0, length), shape)};
}

} // namespace

Expr reducePrecision(const Expr &x, int64_t exponentBits,
                     int64_t mantissaBits) {
  DType dtype = x.dtype();
  require(isFloat(dtype) && exponentBits >= 1 && mantissaBits >= 0,
          "it needs floats, and at least one bit of exponent");
  int64_t ownMantissa = dtype == DType::Float64   ? 52
                        : dtype == DType::Float32 ? 23
                        : dtype == DType::Float16 ? 10
                                                  : 7;
  int64_t ownExponent = 8 * sizeOf(dtype) - 1 - ownMantissa;
  Expr bits = bitcast(x, *findDType(Kind::Unsigned, sizeOf(dtype)));
  uint64_t signBit = uint64_t{1} << (ownExponent + ownMantissa);
  uint64_t infinity = llvm::maxUIntN(ownExponent) << ownMantissa;
  if (int64_t lost = ownMantissa - mantissaBits; lost > 0) {
    // This rounds to the nearest, with ties to even.
    uint64_t last = uint64_t{1} << lost;
    bits = (bits + (last / 2 - 1) + ((bits >> lost) & 1)) & ~(last - 1);
  }
  if (exponentBits < ownExponent) {
    uint64_t ownBias = llvm::maxIntN(ownExponent);
    uint64_t bias = llvm::maxIntN(exponentBits);
    Expr exponent = (bits & infinity) >> ownMantissa;
    Expr zero = bits & signBit;
    bits = select(exponent > ownBias + bias, zero | infinity,
                  select(exponent <= ownBias - bias, zero, bits));
  }
  return select(isNan(x), x, bitcast(bits, dtype));
}

/// It has 20 rounds, as in Salmon et al., "Parallel random numbers: as easy as
/// 1, 2, 3".
Exprs threefry(const Exprs &key, const Exprs &counter) {
  constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  Exprs schedule{key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDAU};
  Expr a = counter[0] + schedule[0];
  Expr b = counter[1] + schedule[1];
  for (int group = 1; group <= 5; ++group) {
    for (int rotation : kRotations[(group - 1) % 2]) {
      a = a + b;
      b = (b << rotation | b >> (32 - rotation)) ^ a;
    }
    a = a + schedule[group % 3];
    b = b + (schedule[(group + 1) % 3] + group);
  }
  return {a, b};
}

Exprs randomBits(Generator generator, const Expr &state, const Sizes &shape,
                 DType dtype) {
  require(state.dtype() == DType::UInt64 && state.rank() == 1 &&
              (state.count() == 2 || state.count() == 3),
          "its state must be two or three numbers of uint64");
  require(isInteger(dtype), ErrorKind::Unsupported, "it cannot give ", dtype);
  DType drawn = sizeOf(dtype) == 8 ? DType::UInt64 : DType::UInt32;
  Exprs results = generator == Generator::Philox
                      ? philoxBits(state, shape, drawn)
                      : threefryBits(state, shape, drawn);
  return {results[0], convert(results[1], dtype)};
}

} // namespace statelift::lowering::xla
