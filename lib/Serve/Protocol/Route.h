// The paths of the REST API.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace statelift::serve {

enum class Method : uint8_t {
  Unknown,
  Live,
  Ready,
  Metrics,
  Status,
  Metadata,
  Predict,
  Classify,
  Regress,
  CreateSession,
  EndSession,
  GetState,
  PutState,
};
inline constexpr size_t kNumMethods = static_cast<int>(Method::PutState) + 1;

std::string_view nameOf(Method method);

/// Its strings lie in the target that it was parsed from.
struct Route {
  Method method = Method::Unknown;
  std::optional<std::string_view> model;
  std::optional<int64_t> version;
  std::string_view session;
};

/// Throws Failure unless the API has that target, for that verb.
Route parseRoute(std::string_view verb, std::string_view target);

/// Throws the Failure for a request that names a version by a label.
[[noreturn]] void refuseLabels();

} // namespace statelift::serve
