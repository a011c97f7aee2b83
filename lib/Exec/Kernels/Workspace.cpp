#include "Exec/Kernels/Workspace.h"

namespace statelift::exec {

struct Workspace::Memory {
  static constexpr int64_t kMaxKeptLines = (4 << 20) / kCacheLine;

  static Memory &ofThisThread() {
    thread_local Memory memory;
    return memory;
  }

  std::unique_ptr<Line[]> lines;
  int64_t count = 0;
};

Workspace::~Workspace() {
  if (Memory &memory = Memory::ofThisThread();
      memory.count > Memory::kMaxKeptLines)
    memory = {};
}

Workspace::Line *Workspace::reserve(int64_t lines) {
  Memory &memory = Memory::ofThisThread();
  if (lines > memory.count) {
    memory = {};
    memory = {std::make_unique_for_overwrite<Line[]>(lines), lines};
  }
  return memory.lines.get();
}

} // namespace statelift::exec
