// Turns plain structs into bytes and back, member by member, so that a new
// parameter of a kernel needs no code here. Pointers are left out. The bytes
// have no version and are not checked: one build both writes and reads them.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace statelift::exec {
namespace serialization {

/// A number takes seven bits a byte. The top bit says that more follow.
inline constexpr int kDigitBits = 7;
inline constexpr uint8_t kMore = 1 << kDigitBits;

struct Writer {
  uint64_t exchange(uint64_t number) {
    uint64_t rest = number;
    for (; rest >= kMore; rest >>= kDigitBits)
      bytes.push_back(static_cast<char>(rest | kMore));
    bytes.push_back(static_cast<char>(rest));
    return number;
  }

  std::string bytes;
};

struct Reader {
  [[gnu::noinline]] uint64_t exchange(uint64_t) {
    uint64_t number = 0;
    for (int shift = 0;; shift += kDigitBits) {
      number |= static_cast<uint64_t>(*next % kMore) << shift;
      if (*next++ < kMore)
        return number;
    }
  }

  const uint8_t *next;
};

/// A stream's `exchange` takes a number as it is, and gives what it is to be.
/// So this one function both writes and reads.
template <typename Stream, typename T>
void transfer(Stream &stream, T &value) {
  if constexpr (std::is_pointer_v<T> || requires { value.use_count(); }) {
    return;
  } else if constexpr (std::is_scalar_v<T>) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(T));
    bits = stream.exchange(bits);
    std::memcpy(&value, &bits, sizeof(T));
  } else if constexpr (requires { value.resize(0); }) {
    value.resize(stream.exchange(value.size()));
    for (auto &item : value)
      transfer(stream, item);
  } else if constexpr (requires { value.has_value(); }) {
    if (stream.exchange(value.has_value()))
      transfer(stream,
               value ? *value : value.emplace(typename T::value_type{}));
  } else if constexpr (requires { value.index(); }) {
    size_t index = stream.exchange(value.index());
    auto choose = [&]<size_t Index> {
      if (index == Index)
        transfer(stream, value.index() == Index
                             ? *std::get_if<Index>(&value)
                             : value.template emplace<Index>(
                                   std::variant_alternative_t<Index, T>{}));
    };
    [&]<size_t... Indices>(std::index_sequence<Indices...>) {
      (choose.template operator()<Indices>(), ...);
    }(std::make_index_sequence<std::variant_size_v<T>>());
  } else {
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wc++26-extensions"
    auto &[... members] = value;
#pragma clang diagnostic pop
    (transfer(stream, members), ...);
  }
}

} // namespace serialization

template <typename T>
std::string serialize(T value) {
  serialization::Writer writer;
  serialization::transfer(writer, value);
  return std::move(writer.bytes);
}

template <typename T>
T deserialize(const uint8_t *bytes) {
  serialization::Reader reader{bytes};
  T value{};
  serialization::transfer(reader, value);
  return value;
}

} // namespace statelift::exec
