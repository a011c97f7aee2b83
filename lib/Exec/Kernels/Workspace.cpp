#include "Exec/Kernels/Workspace.h"

#include "Exec/ThreadScratch.h"

namespace statelift::exec {

/// A thread's memories form a chain, with one for each depth of nesting.
struct Workspace::Memory {
  static Memory &firstUnused() {
    Memory *memory = &ThreadScratch::get<Memory>(ThreadScratch::Workspaces);
    for (; memory->isInUse; memory = memory->inner.get())
      if (!memory->inner)
        memory->inner = std::make_unique<Memory>();
    return *memory;
  }

  void free() {
    lines.reset();
    count = 0;
  }

  std::unique_ptr<Line[]> lines;
  int64_t count = 0;
  bool isInUse = false;
  std::unique_ptr<Memory> inner;
};

Workspace::Workspace() : memory(Memory::firstUnused()) {
  memory.isInUse = true;
}

Workspace::~Workspace() {
  constexpr int64_t kMaxKeptLines = (4 << 20) / kCacheLine;
  if (memory.count > kMaxKeptLines)
    memory.free();
  memory.isInUse = false;
}

Workspace::Line *Workspace::reserve(int64_t lines) {
  if (lines > memory.count) {
    memory.free();
    memory.lines = std::make_unique_for_overwrite<Line[]>(lines);
    memory.count = lines;
  }
  return memory.lines.get();
}

} // namespace statelift::exec
