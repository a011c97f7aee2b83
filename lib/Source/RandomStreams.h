#pragma once

#include "Source/CallSites.h"
#include "State/Variables.h"

namespace statelift {

/// Gives each stateful random op the handle of a variable, as its first
/// operand, that holds its place in its stream. The variable's key is `_rng/`
/// and the op's name. A seeded op that is reached in several ways is copied for
/// each, and each copy's key ends in `@` and a name for each call that sets it
/// apart. Throws Error.
void addRandomStreams(ModuleOp module, Variables &variables,
                      const CallSites &sites);

bool isKeyOfStream(StringRef key);

/// Returns the value of a stream's variable, given the low and the high half of
/// Philox's counter, and its key.
Tensor streamOf(const std::array<uint64_t, 3> &parts);

/// Returns the keys of the streams that a seeded op has for its call sites,
/// given the key that names the op alone.
std::vector<std::string> streamsOfCallSites(const Variables &variables,
                                            StringRef key);

} // namespace statelift
