#include "common/net/resolver.h"

#include <netdb.h>

#include <array>
#include <thread>

namespace pqkx::net {
namespace {

constexpr size_t kMostLookupThreads = 32;
constexpr size_t kMostAddressesOfAName = 8;

Result<Resolver::Addresses> LookUp(const std::string& name, int family) {
  const addrinfo hints{.ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(name.c_str(), nullptr, &hints, &found); code != 0) {
    const bool unanswered = code == EAI_AGAIN || code == EAI_FAIL || code == EAI_SYSTEM;
    return Error(unanswered ? Reason::kUnavailable : Reason::kNotFound, gai_strerror(code));
  }
  Resolver::Addresses addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (addresses.size() < kMostAddressesOfAName &&
        getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text.data());
    }
  }
  freeaddrinfo(found);
  return addresses;
}

}  // namespace

void Resolver::Find(const std::string& name, int family, async::Callback<Result<Addresses>> done) {
  const auto [asked, is_new] = asked_.try_emplace({name, family});
  asked->second.push_back(std::move(done));
  if (is_new) waiting_.push_back(asked->first);
  StartLookups();
}

Resolver::Addresses Resolver::LastAnswer(const std::string& name, int family) const {
  const auto found = answers_.find({name, family});
  return found == answers_.end() ? Addresses() : found->second;
}

void Resolver::StartLookups() {
  for (; !waiting_.empty() && running_ < kMostLookupThreads; waiting_.pop_front()) {
    ++running_;
    const auto tell = [this, question = waiting_.front()](const Result<Addresses>& answer) {
      executor_.Post([this, question, answer] { OnAnswer(question, answer); });
    };
    try {
      std::thread([tell, question = waiting_.front()] {
        tell(LookUp(question.first, question.second));
      }).detach();
    } catch (const std::system_error& failure) {
      tell(Error(Reason::kUnavailable, "cannot start a thread: ", failure.what()));
    }
  }
}

void Resolver::OnAnswer(const Question& question, const Result<Addresses>& answer) {
  --running_;
  if (answer) {
    answers_[question] = *answer;
  } else if (answer.error().reason() == Reason::kNotFound) {
    answers_.erase(question);
  }
  const auto asked = asked_.extract(question);
  for (const auto& done : asked.mapped()) done(answer);
  StartLookups();
}

}  // namespace pqkx::net
