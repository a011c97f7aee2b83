#include "Serve/Metrics.h"

#include "statelift/Tensor.h"

#include <algorithm>

namespace statelift::serve {
namespace {

constexpr std::string_view kRequests = "statelift_requests_total";
constexpr std::string_view kSeconds = "statelift_request_duration_seconds";

std::string heading(std::string_view name, std::string_view type,
                    std::string_view help) {
  return text("# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
}

} // namespace

void Metrics::record(Api api, Method method, Status status,
                     Clock::duration taken) {
  Series &own = series[static_cast<size_t>(api)][static_cast<size_t>(method)];
  double seconds = std::chrono::duration<double>(taken).count();
  ++own.byStatus[static_cast<size_t>(status)];
  ++own.byTime[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  own.nanoseconds += std::chrono::nanoseconds(taken).count();
}

std::string Metrics::print() const {
  std::string counts = heading(kRequests, "counter", "Requests answered.");
  std::string times = heading(kSeconds, "histogram",
                              "Time from a request's arrival to its result.");
  auto printSeries = [&](const Series &own, const std::string &labels) {
    for (size_t status = 0; status < kNumStatuses; ++status)
      if (uint64_t count = own.byStatus[status])
        counts += text(kRequests, "{", labels, ",status=\"",
                       codesOf(static_cast<Status>(status)).name, "\"} ", count,
                       "\n");
    uint64_t total = 0;
    for (size_t bucket = 0; bucket < own.byTime.size(); ++bucket)
      times += text(kSeconds, "_bucket{", labels, ",le=\"",
                    bucket < kBounds.size()
                        ? toString(kBounds[bucket], DType::Float64)
                        : "+Inf",
                    "\"} ", total += own.byTime[bucket], "\n");
    times += text(kSeconds, "_sum{", labels, "} ",
                  toString(own.nanoseconds / 1e9, DType::Float64), "\n",
                  kSeconds, "_count{", labels, "} ", total, "\n");
  };
  for (Api api : {Api::Rest, Api::Grpc})
    for (size_t method = 0; method < kNumMethods; ++method)
      if (const Series &own = series[static_cast<size_t>(api)][method];
          std::ranges::any_of(own.byStatus, std::identity()))
        printSeries(own, text("api=\"", api == Api::Rest ? "rest" : "grpc",
                              "\",method=\"",
                              nameOf(static_cast<Method>(method)), "\""));
  return counts + times;
}

std::string Metrics::printGauge(std::string_view name, std::string_view help,
                                int64_t value) {
  return text(heading(name, "gauge", help), name, " ", value, "\n");
}

} // namespace statelift::serve
