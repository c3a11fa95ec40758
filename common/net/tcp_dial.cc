#include "common/net/tcp_dial.h"

#include <netinet/tcp.h>

#include <csignal>
#include <list>
#include <mutex>
#include <set>
#include <thread>
#include <utility>  // Boost 1.74's Asio uses std::exchange without it.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "common/net/reactor.h"
#include "common/net/resolver.h"

namespace pqkx::net {
namespace {

// RFC 8305's Connection Attempt Delay and Resolution Delay.
constexpr std::chrono::milliseconds kHeadStart{250};
constexpr std::chrono::milliseconds kWaitForIpv6Answer{50};

// After this, a name's addresses from its last lookup are tried while the new one goes on.
constexpr std::chrono::seconds kSlowLookup{1};

struct DialThread {
  static DialThread& Get() {
    static auto* const thread = new DialThread;  // Never destroyed: a lookup may outlast main.
    return *thread;
  }

  DialThread() {
    std::thread([this] {
      sigset_t all;  // They are the program's business.
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      reactor.Run();
    }).detach();
  }

  Reactor reactor;
  Resolver resolver{reactor};
};

class Race;

// Where the two threads meet.
struct Rendezvous {
  void Deliver(const std::shared_ptr<Rendezvous>& self, Result<TcpConnection> outcome) {
    const std::lock_guard lock(mutex);
    if (executor == nullptr) return;
    delivered = true;
    executor->Post([self, outcome = std::move(outcome)] {
      if (const auto tell = std::exchange(self->done, nullptr)) tell(outcome);
    });
  }

  std::mutex mutex;
  async::Executor* executor;  // Null once the dial is cancelled.
  std::string awaited_name;
  bool delivered = false;
  async::Callback<Result<TcpConnection>> done;  // For the caller's thread alone.
  std::shared_ptr<Race> race;                   // For the dial thread alone.
};

bool IsNumeric(const std::string& host) {
  boost::system::error_code not_numeric;
  boost::asio::ip::make_address(host, not_numeric);
  return !not_numeric;
}

bool IsName(const client::Address& endpoint) { return !IsNumeric(endpoint.host); }

// Lives on the dial thread.
class Race : public std::enable_shared_from_this<Race> {
 public:
  Race(exchange::DialRequest request, const std::shared_ptr<Rendezvous>& caller)
      : request_(std::move(request)), caller_(caller) {}

  // Takes the next step that is due. Every event ends here.
  void Advance() {
    if (head_start_.is_set()) return;
    if (const auto next = TakeCandidate(/*any=*/false)) return Attempt(*next);
    if (next_endpoint_ < request_.endpoints.size())
      return Open(request_.endpoints[next_endpoint_++]);
    // An address that was silent may be the quickest to connect, and would win every race.
    const bool others_pending = !lookups_.empty() || !attempts_.empty();
    if (others_pending && reactor_.Now() < others_until_) {
      return held_back_.Set(others_until_, [this] { shared_from_this()->Advance(); });
    }
    if (const auto next = TakeCandidate(/*any=*/true)) return Attempt(*next);
    if (!others_pending) Finish(Failure());
  }

 private:
  using Tcp = boost::asio::ip::tcp;

  struct Candidate {
    const client::Address* endpoint;
    std::string address;  // Numeric, with the port.
    Tcp::endpoint target;
  };

  void Open(const client::Address& endpoint) {
    if (IsNumeric(endpoint.host)) {
      Add(endpoint, {endpoint.host});
      return Advance();
    }
    for (const int family : {AF_INET6, AF_INET}) {
      lookups_.insert(&endpoint);
      resolver_.Find(endpoint.host, family,
                     [weak = weak_from_this(), &endpoint, family](const auto& answer) {
                       if (const auto self = weak.lock()) self->OnAnswer(endpoint, family, answer);
                     });
    }
    Pause(kHeadStart);
    slow_lookup_.Set(reactor_.Now() + kSlowLookup,
                     [this] { shared_from_this()->AddLastAnswers(); });
  }

  void OnAnswer(const client::Address& endpoint, int family,
                const Result<Resolver::Addresses>& answer) {
    lookups_.erase(lookups_.find(&endpoint));
    TellAwaitedName();
    if (answer) {
      Add(endpoint, *answer);
    } else if (answer.error().reason() != Reason::kNotFound) {
      lookup_fault_ = answer.error().message();
      Add(endpoint, resolver_.LastAnswer(endpoint.host, family));
    }
    if (!attempts_.empty()) return Advance();
    if (!lookups_.empty() && candidates_.empty()) return;
    Pause(family == AF_INET && !lookups_.empty() ? kWaitForIpv6Answer : async::Duration());
  }

  void AddLastAnswers() {
    if (lookups_.empty()) return;
    for (const client::Address& endpoint : request_.endpoints) {
      for (const int family : {AF_INET6, AF_INET}) {
        Add(endpoint, resolver_.LastAnswer(endpoint.host, family));
      }
    }
    Advance();
  }

  void Add(const client::Address& endpoint, const Resolver::Addresses& hosts) {
    for (const std::string& host : hosts) {
      std::string address = client::Address{host, endpoint.port}.ToString();
      if (std::ranges::count(known_, address) != 0 || !IsNumeric(host)) continue;
      known_.push_back(address);
      candidates_.push_back(
          {&endpoint, std::move(address), {boost::asio::ip::make_address(host), endpoint.port}});
    }
  }

  // Those that the request asks to try last come only with `any`.
  std::optional<Candidate> TakeCandidate(bool any) {
    const auto rank = [this](const Candidate& candidate) {
      const auto& last = request_.try_last;
      const auto place = std::ranges::find(last, candidate.address);
      return std::tuple(place == last.end() ? -1 : place - last.begin(), candidate.endpoint,
                        candidate.target.address().is_v6() == tried_ipv6_last_);
    };
    const auto best = std::ranges::min_element(candidates_, {}, rank);
    if (best == candidates_.end() || (!any && std::get<0>(rank(*best)) >= 0)) return std::nullopt;
    Candidate taken = std::move(*best);
    candidates_.erase(best);
    return taken;
  }

  void Attempt(const Candidate& candidate) {
    tried_ipv6_last_ = candidate.target.address().is_v6();
    tried_.insert(candidate.endpoint);
    // Not by Asio, which would leave it open in a child process.
    const int fd =
        socket(candidate.target.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) return OnFailure(candidate, std::generic_category().message(errno));
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &request_.segment_bytes, sizeof request_.segment_bytes);

    const auto attempt =
        attempts_.emplace(attempts_.end(), reactor_.context(), candidate.target.protocol(), fd);
    attempt->async_connect(candidate.target, [weak = weak_from_this(), attempt,
                                              candidate](boost::system::error_code error) {
      const auto self = weak.lock();
      if (!self) return;
      if (!error) return self->OnConnected(candidate, attempt->release());
      self->attempts_.erase(attempt);
      self->OnFailure(candidate, error.message());
    });
    TellAwaitedName();
    if (HasMoreToTry()) Pause(kHeadStart);
  }

  // The first name that may yet give an address, unless one of its own is being tried meanwhile.
  void TellAwaitedName() const {
    const auto caller = caller_.lock();
    if (!caller) return;
    const std::lock_guard lock(caller->mutex);
    caller->awaited_name.clear();
    for (size_t i = 0; i < request_.endpoints.size() && caller->awaited_name.empty(); ++i) {
      const client::Address& endpoint = request_.endpoints[i];
      const bool pending = i < next_endpoint_ ? lookups_.contains(&endpoint) : IsName(endpoint);
      if (pending && (attempts_.empty() || !tried_.contains(&endpoint))) {
        caller->awaited_name = endpoint.host;
      }
    }
  }

  bool HasMoreToTry() const {
    return !candidates_.empty() || !lookups_.empty() || next_endpoint_ < request_.endpoints.size();
  }

  void OnConnected(const Candidate& candidate, int fd) {
    Finish(TcpConnection{std::make_shared<config::Descriptor>(fd),
                         {.endpoint = candidate.endpoint->ToString(),
                          .address = candidate.address,
                          .has_alternatives = known_.size() > 1 || HasMoreToTry()}});
  }

  void OnFailure(const Candidate& candidate, const std::string& cause) {
    std::string& causes = causes_[candidate.endpoint];
    if (causes.find(cause) == std::string::npos) causes += (causes.empty() ? "" : ", and ") + cause;
    TellAwaitedName();
    head_start_.Cancel();
    Advance();
  }

  Error Failure() const {
    std::string text;
    for (const client::Address& endpoint : request_.endpoints) {
      if (!text.empty()) text += "; ";
      if (const auto causes = causes_.find(&endpoint); causes != causes_.end()) {
        text += "cannot connect to " + endpoint.ToString() + ": " + causes->second;
      } else if (IsName(endpoint)) {
        text += "cannot resolve the name " + endpoint.host;
      }
    }
    if (!lookup_fault_.empty() && causes_.empty()) {
      return Error(Reason::kUnavailable, text, ": ", lookup_fault_,
                   "; check the link and the name servers, or use an IP address");
    }
    return Error(Reason::kUnavailable, text,
                 causes_.empty()
                     ? "; check its spelling, or use an IP address"
                     : "; check that pqkxd is running there and listening on that address");
  }

  void Pause(async::Duration time) {
    head_start_.Set(reactor_.Now() + time, [this] { shared_from_this()->Advance(); });
  }

  // The other attempts close with the race.
  void Finish(Result<TcpConnection> outcome) {
    const auto caller = caller_.lock();
    if (!caller) return;
    caller->Deliver(caller, std::move(outcome));
    caller->race.reset();
  }

  Reactor& reactor_ = DialThread::Get().reactor;
  Resolver& resolver_ = DialThread::Get().resolver;
  const exchange::DialRequest request_;
  std::weak_ptr<Rendezvous> caller_;

  size_t next_endpoint_ = 0;
  std::multiset<const client::Address*> lookups_;
  std::set<const client::Address*> tried_;
  std::vector<std::string> known_;
  std::vector<Candidate> candidates_;
  std::list<Tcp::socket> attempts_;
  bool tried_ipv6_last_ = false;
  async::Timer head_start_{reactor_};
  async::Timer slow_lookup_{reactor_};
  async::Timer held_back_{reactor_};
  const async::Time others_until_ = reactor_.Now() + request_.others_head_start;

  std::map<const client::Address*, std::string> causes_;
  std::string lookup_fault_;
};

class TcpDial final : public exchange::Dial {
 public:
  explicit TcpDial(std::shared_ptr<Rendezvous> rendezvous) : rendezvous_(std::move(rendezvous)) {}

  ~TcpDial() override {
    rendezvous_->done = nullptr;
    {
      const std::lock_guard lock(rendezvous_->mutex);
      rendezvous_->executor = nullptr;
      if (rendezvous_->delivered) return;
    }
    DialThread::Get().reactor.Post([rendezvous = rendezvous_] { rendezvous->race.reset(); });
  }

  std::string awaited_name() const override {
    const std::lock_guard lock(rendezvous_->mutex);
    return rendezvous_->awaited_name;
  }

 private:
  std::shared_ptr<Rendezvous> rendezvous_;
};

}  // namespace

std::unique_ptr<exchange::Dial> DialTcp(async::Executor& executor, exchange::DialRequest request,
                                        async::Callback<Result<TcpConnection>> done) {
  const auto rendezvous = std::make_shared<Rendezvous>();
  rendezvous->executor = &executor;
  rendezvous->done = std::move(done);
  const auto named = std::ranges::find_if(request.endpoints, IsName);
  if (named != request.endpoints.end()) rendezvous->awaited_name = named->host;
  DialThread::Get().reactor.Post([rendezvous, request = std::move(request)] {
    const auto race = rendezvous->race = std::make_shared<Race>(request, rendezvous);
    race->Advance();
  });
  return std::make_unique<TcpDial>(rendezvous);
}

}  // namespace pqkx::net
