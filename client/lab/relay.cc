#include "lab/relay.h"

#include <array>
#include <atomic>
#include <deque>
#include <thread>
#include <utility>
// After <utility>, which Boost 1.74 forgets.
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include "lab/private_network.h"
#include "pqkx/bytes.h"

namespace pqkx::lab {

struct Direction {
  Lane lane;
  std::atomic<int64_t> bytes = 0;
};

namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using SharedSocket = std::shared_ptr<tcp::socket>;

constexpr const char* kLoopback = "127.0.0.1";

// Carries one direction of one connection. It lives as long as one of its operations is pending.
class Pipe : public std::enable_shared_from_this<Pipe> {
 public:
  Pipe(SharedSocket from, SharedSocket to, Direction& direction)
      : from_(std::move(from)),
        to_(std::move(to)),
        direction_(direction),
        timer_(to_->get_executor()) {}

  // Until Start, keeps what the sender writes, each write apart.
  void ReadAhead() {
    held_ = true;
    Read();
  }

  void Start(Clock::time_point when) {
    if (std::exchange(held_, false)) {
      if (!chunks_.empty()) AwaitArrival();
      return;
    }
    timer_.expires_at(when);
    timer_.async_wait([self = shared_from_this()](error_code) { self->Read(); });
  }

 private:
  // Past this the sender has to wait, as it would for TCP's window.
  static constexpr size_t kMostInFlight = 4 << 20;

  struct Chunk {
    Clock::time_point arrival;
    Bytes bytes;  // Empty: the sender has closed.
  };

  void Read() {
    from_->async_read_some(
        asio::buffer(buffer_),
        [self = shared_from_this()](error_code, size_t size) { self->Queue(size); });
  }

  void Queue(size_t size) {
    direction_.bytes += size;
    in_flight_ += size;
    chunks_.push_back(
        {direction_.lane.Send(Clock::now(), size), Bytes(buffer_.begin(), buffer_.begin() + size)});
    if (chunks_.size() == 1 && !held_) AwaitArrival();
    paused_ = size > 0 && in_flight_ >= kMostInFlight;
    if (size > 0 && !paused_) Read();
  }

  void AwaitArrival() {
    timer_.expires_at(chunks_.front().arrival);
    timer_.async_wait([self = shared_from_this()](error_code) { self->Deliver(); });
  }

  void Deliver() {
    error_code ignored;
    if (chunks_.front().bytes.empty()) {
      to_->shutdown(tcp::socket::shutdown_send, ignored);
      return;
    }
    asio::async_write(*to_, asio::buffer(chunks_.front().bytes),
                      [self = shared_from_this()](error_code error, size_t) { self->Next(error); });
  }

  void Next(error_code error) {
    if (error) {
      // The receiver has gone. The other pipe tells the sender so, after what it still holds.
      from_->shutdown(tcp::socket::shutdown_receive, error);
      return;
    }
    in_flight_ -= chunks_.front().bytes.size();
    chunks_.pop_front();
    if (!chunks_.empty()) AwaitArrival();
    if (std::exchange(paused_, false)) Read();
  }

  SharedSocket from_;
  SharedSocket to_;
  Direction& direction_;
  asio::steady_timer timer_;
  std::array<uint8_t, 16 << 10> buffer_;
  std::deque<Chunk> chunks_;
  size_t in_flight_ = 0;
  bool held_ = false;
  bool paused_ = false;
};

}  // namespace

// It listens in the network of the thread that makes it, and dials in that of the one that starts
// it.
class Relay::Forwarder {
 public:
  Forwarder(const char* address, const EmulatedLink& link)
      : link_(link),
        up_{Lane(link)},
        down_{Lane(link)},
        acceptor_(io_, {asio::ip::make_address(address), 0}) {}
  ~Forwarder() { io_.stop(); }

  void Start(const client::Address& target) {
    const auto found = tcp::resolver(io_).resolve(target.host, std::to_string(target.port));
    targets_.assign(found.begin(), found.end());
    Accept();
    thread_ = std::jthread([this] { io_.run(); });
  }

  uint16_t port() const { return port_; }
  Counts counts() const { return {up_.bytes, down_.bytes}; }

 private:
  void Accept() {
    auto client = std::make_shared<tcp::socket>(io_);
    acceptor_.async_accept(*client, [this, client](error_code error) {
      if (!error) Dial(client);
      Accept();
    });
  }

  void Dial(const SharedSocket& client) {
    auto server = std::make_shared<tcp::socket>(io_);
    auto up = std::make_shared<Pipe>(client, server, up_);
    // A real client's first writes leave in packets of their own. On a slow link TCP's timers, and
    // so what it sends twice, depend on that.
    if (link_ == EmulatedLink()) up->ReadAhead();
    asio::async_connect(*server, targets_,
                        [=, this](error_code error, const tcp::endpoint& reached) {
                          if (error) {
                            client->close(error);
                            return;
                          }
                          // So that no later connection is charged for trying an address that does
                          // not answer.
                          std::iter_swap(targets_.begin(), std::ranges::find(targets_, reached));
                          client->set_option(tcp::no_delay(true), error);
                          server->set_option(tcp::no_delay(true), error);
                          const Established established(link_, Clock::now());
                          up->Start(established.client);
                          std::make_shared<Pipe>(server, client, down_)->Start(established.server);
                        });
  }

  const EmulatedLink link_;
  Direction up_;
  Direction down_;
  std::vector<tcp::endpoint> targets_;
  asio::io_context io_;
  tcp::acceptor acceptor_;
  const uint16_t port_ = acceptor_.local_endpoint().port();
  std::jthread thread_;
};

Relay::Counts Relay::Counts::Plus(const Counts& other, int times) const {
  return {sent + times * other.sent,
          received + times * other.received,
          {ip.sent + times * other.ip.sent, ip.received + times * other.ip.received,
           ip.packets + times * other.ip.packets, ip.lost + times * other.ip.lost}};
}

Relay::Relay(const client::Address& target, const EmulatedLink& link, int turn)
    : near_(std::make_unique<Forwarder>(kLoopback, link.packets ? EmulatedLink() : link)) {
  if (!link.packets) {
    near_->Start(target);
    return;
  }
  InPrivateNetwork(link.packets->mtu, [&](int tap) {
    config::Descriptor owned(tap);
    far_ = std::make_unique<Forwarder>(kFarSide.own, EmulatedLink());
    packet_link_ = std::make_unique<PacketLink>(owned.Release(), link, turn);
    near_->Start({kNearSide.other, far_->port()});
  });
  far_->Start(target);
}

Relay::~Relay() = default;

client::Address Relay::address() const { return {kLoopback, near_->port()}; }

Relay::Counts Relay::counts() const {
  Counts counts = near_->counts();
  if (packet_link_) counts.ip = packet_link_->counts();
  return counts;
}

}  // namespace pqkx::lab
