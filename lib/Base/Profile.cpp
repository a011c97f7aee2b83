#include "Base/Profile.h"

#include <iomanip>
#include <sstream>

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
  std::ostringstream table;
  table.imbue(std::locale::classic());
  table << std::fixed << "        ms  share     runs  kernel         node\n";
  for (auto [milliseconds, row] : rows) {
    const auto &[node, kind] = row->first;
    table << std::right << std::setprecision(3) << std::setw(10) << milliseconds
          << ' ' << std::setprecision(1) << std::setw(5)
          << (total > 0 ? 100 * milliseconds / total : 0) << "% "
          << std::setw(8) << row->second.runs << "  " << std::left
          << std::setw(14) << kind << ' ' << node << '\n';
  }
  table << std::right << std::setprecision(3) << std::setw(10) << total
        << " in all\n";
  return table.str();
}

} // namespace statelift
