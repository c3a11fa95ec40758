#include "server/node/key_batch.h"

#include <utility>

#include "common/exchange/longest_lifetime.h"
#include "pqkx/text.h"

namespace pqkx::server {
namespace {

constexpr int kStepsInACreate = 10;  // Of limits.step_seconds.
constexpr size_t kHandshakesAtOnce = 8;

// A peer's refusal keeps its reason. Any other failure means that the peer could not be reached.
Error FromPeer(const std::string& name, const Error& error) {
  const bool unreached = error.reason() == Reason::kDeadlineExceeded ||
                         error.reason() == Reason::kCancelled ||
                         error.reason() == Reason::kUnimplemented;
  return Error(unreached ? Reason::kUnavailable : error.reason(), "peer ", Quoted(name), ": ",
               error.message());
}

class KeyBatch : public std::enable_shared_from_this<KeyBatch> {
 public:
  KeyBatch(const Node& node, std::shared_ptr<Peer> peer, KeyRequest request, size_t count,
           const CreateOptions& options, std::weak_ptr<void> calls,
           KeyApi::Done<std::vector<CreatedKey>> done)
      : node_(node),
        peer_(std::move(peer)),
        request_(std::move(request)),
        count_(count),
        fresh_(options.fresh),
        // It ends a little before the caller gives up, who then hears where the peer was stuck.
        deadline_(async::After(node.Now(), options.patience / 10 * 9)),
        calls_(std::move(calls)),
        done_(std::move(done)) {}

  void Advance() {
    if (const Status open = peer_->CheckOpen(); !open) return Finish(open.error());
    const size_t at_once =
        kHandshakesAtOnce / std::clamp<size_t>(calls_.use_count(), 1, kHandshakesAtOnce);
    while (done_ && !reserving_ && started_ < count_ && started_ - keys_.size() < at_once) {
      !fresh_ && peer_->instant_keys.NeedsLeaves() ? ReserveLeaves() : StartOne();
    }
    if (keys_.size() == count_) Finish(std::move(keys_));
  }

 private:
  void ReserveLeaves() {
    reserving_ = true;
    peer_->instant_keys.ReserveLeaves([weak = weak_from_this()](const Status& reserved) {
      const auto self = weak.lock();
      if (!self) return;
      self->reserving_ = false;
      reserved ? self->Advance() : self->Finish(reserved.error());
    });
  }

  // An instant key lasts as long as its tree allows, so the request only says what is too short.
  KeyRequest InstantRequest() const {
    KeyRequest request = request_;
    if (longest_) request.lifetime_seconds = peer_->config().endpoints.empty() ? 1 : 0;
    return request;
  }

  void StartOne() {
    ++started_;
    Result<Key> instant = fresh_
                              ? Error(Reason::kFailedPrecondition, "a fresh key needs a handshake")
                              : peer_->instant_keys.Make(InstantRequest());
    if (instant) {
      return keys_.push_back(
          {*std::move(instant), /*attempts=*/0, /*instant=*/true, peer_->instant_keys.KeysLast()});
    }
    if (peer_->config().endpoints.empty()) {
      return Finish(Error(
          Reason::kFailedPrecondition, "peer ", Quoted(peer_->config().name),
          " has no endpoint, so this host cannot call it, and ", instant.error().message(),
          fresh_ ? "; give it one, or create the key there and claim it here"
                 : "; give it one, create the key there and claim it here, or set --instant and "
                   "--claim-window there"));
    }
    const exchange::Limit limit{
        .hard = std::clamp<async::Duration>(
            deadline_ - node_.Now(), {},
            kStepsInACreate * std::chrono::seconds(node_.limits().step_seconds))};
    handshakes_.push_back(
        peer_->CreateKey(request_, limit, [weak = weak_from_this()](const auto& report) {
          if (const auto self = weak.lock()) self->OnReport(report);
        }));
  }

  void OnReport(const client::HandshakeReport& report) {
    if (!report.secret) return Finish(FromPeer(peer_->config().name, report.secret.error()));
    // The peer's clock for this key started after Confirm left.
    const std::chrono::seconds lifetime =
        longest_ ? std::chrono::seconds(exchange::LongestLifetime(report.hello))
                 : request_.lifetime();
    const async::Time expires = node_.Now() - report.times.confirm + lifetime;
    keys_.push_back({{report.secret->id(),
                      report.secret->DeriveKey(request_.label, request_.length).value(), expires},
                     report.attempts,
                     /*instant=*/false,
                     report.hello && report.hello->lasting});
    Advance();
  }

  void Finish(Result<std::vector<CreatedKey>> outcome) {
    if (const auto done = std::exchange(done_, nullptr)) done(std::move(outcome));
  }

  const Node& node_;
  const std::shared_ptr<Peer> peer_;
  const KeyRequest request_;
  const size_t count_;
  const bool fresh_;
  const bool longest_ = request_.lifetime_seconds == exchange::kLongestLifetime;
  const async::Time deadline_;
  const std::weak_ptr<void> calls_;
  KeyApi::Done<std::vector<CreatedKey>> done_;  // Null once it has been told.
  size_t started_ = 0;
  bool reserving_ = false;
  std::vector<CreatedKey> keys_;
  std::vector<async::Handle> handshakes_;
};

}  // namespace

async::Handle MakeKeys(const Node& node, std::shared_ptr<Peer> peer, KeyRequest request,
                       size_t count, const CreateOptions& options, std::weak_ptr<void> calls,
                       KeyApi::Done<std::vector<CreatedKey>> done) {
  request.lifetime_seconds =
      options.longest ? exchange::kLongestLifetime
                      : std::min(request.lifetime_seconds, exchange::kLongestLifetime - 1);
  const auto batch = std::make_shared<KeyBatch>(node, std::move(peer), std::move(request), count,
                                                options, std::move(calls), std::move(done));
  batch->Advance();
  return batch;
}

}  // namespace pqkx::server
