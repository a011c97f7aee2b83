#include "Source/Initialization.h"

#include "Text/Llvm.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSet.h"

namespace statelift {
namespace {

bool overlap(const StateSet &few, const StateSet &many) {
  return llvm::any_of(few, [&](auto &each) { return many.contains(each); });
}

const Error *firstError(const StateSet &state,
                        const std::map<std::string, Error> &errors) {
  for (const std::string &each : state)
    if (auto found = errors.find(each); found != errors.end())
      return &found->second;
  return nullptr;
}

} // namespace

bool Initialization::isDone() const {
  std::scoped_lock lock(pendingMutex);
  return pending.empty();
}

std::vector<Initializer> Initialization::relatedTo(StateSet state) const {
  std::scoped_lock lock(pendingMutex);
  std::vector<Initializer> related;
  for (size_t size = 0; size != state.size();) {
    size = state.size();
    related.clear();
    for (const Initializer &each : pending)
      if (overlap(each.uses, state)) {
        state.insert(each.uses.begin(), each.uses.end());
        related.push_back(each);
      }
  }
  return related;
}

std::map<std::string, Error>
Initialization::runRelated(const StateSet &state, Run run,
                           CancellationToken &cancellation) {
  // A thread that needs no initializer does not wait for another thread's.
  if (relatedTo(state).empty())
    return {};
  ReadWriteLock::Guard guard(running, ReadWriteLock::Mode::Write, cancellation);

  // Returns the error, if there is one.
  auto attempt = [&](ArrayRef<Initializer> some) -> std::optional<Error> {
    auto names = llvm::map_to_vector(some, std::mem_fn(&Initializer::name));
    try {
      run(names);
    } catch (const Cancelled &) {
      throw;
    } catch (const Error &error) {
      return error;
    }
    llvm::StringSet<> done(llvm::from_range, names);
    std::scoped_lock lock(pendingMutex);
    std::erase_if(pending,
                  [&](auto &each) { return done.contains(each.name); });
    return std::nullopt;
  };

  // Together, they cost one compilation, and a node that they share runs once.
  std::vector<Initializer> related = relatedTo(state);
  if (related.size() > 1 && !attempt(related))
    return {};
  std::map<std::string, Error> errors;
  for (const Initializer &each : related) {
    const Error *earlier = firstError(each.uses, errors);
    if (auto error = earlier ? std::optional(*earlier) : attempt(each))
      for (const std::string &written : each.writes)
        errors.try_emplace(written, *error);
  }
  return errors;
}

void Initialization::runAtLoad(Run run, CancellationToken &cancellation) {
  StateSet state;
  for (std::scoped_lock lock(pendingMutex); const Initializer &each : pending)
    if (each.usesSavedVariable)
      state.insert(each.uses.begin(), each.uses.end());
  runRelated(state, run, cancellation);
}

void Initialization::runForState(ArrayRef<std::string> tables, Run run,
                                 CancellationToken &cancellation) {
  StateSet state;
  for (const std::string &name : tables)
    state.insert(text(kTableState, name));
  for (std::scoped_lock lock(pendingMutex); const Initializer &each : pending)
    for (const std::string &written : each.writes)
      if (!written.starts_with(kTableState))
        state.insert(written);
  runRelated(state, run, cancellation);
}

void Initialization::runFor(const StateSet &state, Run run,
                            CancellationToken &cancellation) {
  std::map<std::string, Error> errors = runRelated(state, run, cancellation);
  if (const Error *error = firstError(state, errors))
    failWithin(*error, "the model's initializer failed: ");
}

} // namespace statelift
