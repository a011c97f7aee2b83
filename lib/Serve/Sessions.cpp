#include "Serve/Sessions.h"

#include "Serve/Protocol/Failure.h"
#include "llvm/ADT/StringExtras.h"

#include <unistd.h>

namespace statelift::serve {

std::string Sessions::create(std::shared_ptr<Version> version) {
  std::array<uint8_t, 16> secret;
  refuseUnless(getentropy(secret.data(), secret.size()) == 0, Status::Internal,
               "the system has no random numbers for a session's ID");
  std::string id = text(options.replica, options.replica.empty() ? "" : ".",
                        llvm::toHex(secret, /*LowerCase=*/true));
  auto session = std::make_shared<Session>(std::move(version));
  std::scoped_lock lock(mutex);
  refuseUnless(std::cmp_less(open.size(), options.maxSessions),
               Status::Unavailable, "the server has its --max-sessions of ",
               options.maxSessions, "; end one, or try again later");
  open.emplace(id, std::move(session));
  return id;
}

bool Sessions::isIdle(const std::shared_ptr<Session> &session,
                      Clock::time_point now) const {
  // Other references are made only under the lock, or from one that exists.
  return session.use_count() == 1 &&
         now - session->lastUse.load() >
             toDuration(options.sessionTimeoutSeconds);
}

std::shared_ptr<Session> Sessions::find(std::string_view id) const {
  std::string key(id);
  std::scoped_lock lock(mutex);
  auto found = open.find(key);
  if (found == open.end() || isIdle(found->second, Clock::now()))
    failAsUnknown();
  return found->second;
}

void Sessions::end(std::string_view id) {
  std::shared_ptr<Session> session = find(id);
  session->hasEnded = true;
  std::scoped_lock lock(mutex);
  open.erase(std::string(id));
}

void Sessions::endIdle() {
  // These are freed once the lock is released.
  std::vector<std::shared_ptr<Session>> ended;
  std::scoped_lock lock(mutex);
  std::erase_if(open, [&, now = Clock::now()](const auto &entry) {
    if (!isIdle(entry.second, now))
      return false;
    ended.push_back(entry.second);
    return true;
  });
}

size_t Sessions::size() const {
  std::scoped_lock lock(mutex);
  return open.size();
}

void Sessions::failAsUnknown() const {
  throw Failure(Status::NotFound,
                "there is no such session: it was ended, was idle for longer "
                "than --session-timeout, or is on another server; create one "
                "with POST /v1/models/",
                options.name, "/sessions");
}

} // namespace statelift::serve
