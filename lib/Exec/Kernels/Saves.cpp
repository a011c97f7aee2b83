#include "Exec/Kernels/Saves.h"

#include "Exec/UndoLog.h"

#include <algorithm>

namespace statelift::exec {
namespace {

/// Returns null if the caller keeps no log of the argument, or if the log needs
/// nothing more.
UndoLog *logOf(unsigned argument, const KernelCall &call) {
  UndoLog *log =
      call.options.logs.empty() ? nullptr : call.options.logs[argument];
  return log && log->covers(call.addresses[0]) && !log->hasAll() ? log
                                                                 : nullptr;
}

class SaveAllKernel : public LibraryKernel {
public:
  explicit SaveAllKernel(SaveAll save) : save(save) {}

  void run(const KernelCall &call) override {
    if (UndoLog *log = logOf(save.argument, call))
      log->saveAll();
  }

private:
  SaveAll save;
};

class SaveWindowsKernel : public LibraryKernel {
public:
  explicit SaveWindowsKernel(const SaveWindows &save) : save(save) {}

  void run(const KernelCall &call) override {
    UndoLog *log = logOf(save.argument, call);
    for (int64_t window = 0; log && window < save.numWindows; ++window)
      if (std::optional<int64_t> offset = offsetOf(window, call.addresses + 1))
        saveRuns(*log, *offset, save.runs);
  }

private:
  /// Returns an empty optional for a window that a scatter skips.
  std::optional<int64_t> offsetOf(int64_t window, void *const *indices) const {
    int64_t offset = 0;
    for (size_t place = 0; place < save.starts.size(); ++place) {
      int64_t index =
          save.isScatter ? load(indices[0], window * save.starts.size() + place)
                         : load(indices[place], 0);
      int64_t clamped = std::clamp<int64_t>(index, 0, save.starts[place].last);
      if (save.isScatter && clamped != index)
        return std::nullopt;
      offset += clamped * save.starts[place].stride;
    }
    return offset;
  }

  int64_t load(const void *indices, size_t position) const {
    return save.indexDType == DType::Int32
               ? static_cast<const int32_t *>(indices)[position]
               : static_cast<const int64_t *>(indices)[position];
  }

  void saveRuns(UndoLog &log, int64_t offset,
                std::span<const SaveWindows::Repeat> outer) const {
    if (outer.empty())
      return log.save(offset, save.runBytes);
    for (int64_t i = 0; i < outer.front().count && !log.hasAll(); ++i)
      saveRuns(log, offset + i * outer.front().stride, outer.subspan(1));
  }

  const SaveWindows &save;
};

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const SaveAll &save) {
  return std::make_unique<SaveAllKernel>(save);
}

std::unique_ptr<LibraryKernel> makeKernel(const SaveWindows &save) {
  return std::make_unique<SaveWindowsKernel>(save);
}

} // namespace statelift::exec
