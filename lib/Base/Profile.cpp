#include "Base/Profile.h"

#include "Text/Llvm.h"
#include "llvm/Support/FormatVariadic.h"

namespace statelift {

Profile::Entry &Profile::entry(const std::string &node,
                               const std::string &kind) {
  std::scoped_lock lock(mutex);
  return entries[{node, kind}];
}

std::string Profile::report() const {
  std::scoped_lock lock(mutex);
  std::multimap<double, decltype(entries)::const_pointer, std::greater<>> rows;
  double total = 0;
  for (const auto &row : entries) {
    double milliseconds = static_cast<double>(row.second.nanoseconds) / 1e6;
    total += milliseconds;
    if (row.second.runs > 0)
      rows.emplace(milliseconds, &row);
  }
  std::string table = llvm::formatv("{0,10} {1,6} {2,8}  {3,-14} {4}\n", "ms",
                                    "share", "runs", "kernel", "node");
  for (auto [milliseconds, row] : rows)
    table += llvm::formatv("{0,10:F3} {1,6:P1} {2,8}  {3,-14} {4}\n",
                           milliseconds, total > 0 ? milliseconds / total : 0,
                           row->second.runs.load(), row->first.second,
                           row->first.first);
  return table + text(llvm::formatv("{0,10:F3} in all\n", total));
}

} // namespace statelift
