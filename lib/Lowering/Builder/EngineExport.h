#pragma once

#include <utility>

namespace statelift::lowering {

/// While one lives, its thread's exports are for our own engine. Like any
/// export they have one code for all calls and no host to fall back on, but
/// they take the forms that are fastest on the engine.
class EngineExport {
public:
  EngineExport() = default;
  EngineExport(const EngineExport &) = delete;
  ~EngineExport() { active = wasActive; }

  static bool isActive() { return active; }

private:
  static inline thread_local bool active = false;
  bool wasActive = std::exchange(active, true);
};

} // namespace statelift::lowering
