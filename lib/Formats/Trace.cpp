#include "Formats/Trace.h"

#include "Formats/Files.h"
#include "Text/Utf8.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Threading.h"

namespace json = llvm::json;

namespace statelift {
namespace {

/// This is about as many events as a viewer can open. Later ones are dropped.
constexpr size_t kMaxEvents = 1'000'000;

double microseconds(Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

} // namespace

void Trace::add(StringRef op, StringRef node, std::optional<int64_t> trip,
                Clock::time_point start, Clock::time_point end) {
  std::scoped_lock lock(mutex);
  if (events.size() < kMaxEvents)
    events.push_back(
        {op.str(), node.str(), trip, llvm::get_threadid(), start, end});
}

void Trace::write(const std::filesystem::path &file) const {
  std::scoped_lock lock(mutex);
  auto writeEvents = [&](json::OStream &out) {
    for (const Event &event : events)
      out.value(json::Object{
          {"name", escapeNonUtf8(event.op)},
          {"ph", "X"},
          {"pid", 0},
          {"tid", event.thread},
          {"ts", microseconds(event.start - origin)},
          {"dur", microseconds(event.end - event.start)},
          {"args", json::Object{{"node", escapeNonUtf8(event.node)},
                                {"trip", event.trip}}}});
  };
  writeFile(file, [&](llvm::raw_ostream &os) {
    json::OStream out(os);
    out.object(
        [&] { out.attributeArray("traceEvents", [&] { writeEvents(out); }); });
  });
}

} // namespace statelift
