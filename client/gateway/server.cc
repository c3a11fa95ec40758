#include "gateway/server.h"

#include <list>
#include <thread>
#include <utility>  // Boost 1.74's Asio uses std::exchange without it.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "cli/command.h"
#include "gateway/http.h"
#include "output/secret_writer.h"
#include "pqkx/text.h"

namespace pqkx::gateway {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr size_t kLargestHeader = 8 << 10;
constexpr size_t kLargestBody = 32 << 10;
constexpr size_t kMostUnprovenConnections = 128;
constexpr size_t kMostConnectionsOfADevice = 32;
constexpr std::chrono::seconds kLongestRequest{10};  // With the handshake. Likewise for the reply.
constexpr std::chrono::seconds kLongestGoodbye{1};
constexpr std::chrono::milliseconds kPauseAfterFailedAccept{50};
constexpr std::chrono::seconds kPauseBetweenComplaints{1};
constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

std::string EndpointText(const Tcp::endpoint& endpoint) {
  return client::Address{endpoint.address().to_string(), endpoint.port()}.ToString();
}

std::string_view ToView(boost::beast::string_view text) { return {text.data(), text.size()}; }

// Not by Beast, whose buffers are not wiped. Some clients read until the connection closes, and
// cannot read chunks.
SecretBytes Serialize(const Reply& reply) {
  output::SecretWriter text;
  text << "HTTP/1.1 " << std::to_string(reply.status) << " "
       << ToView(http::obsolete_reason(http::int_to_status(reply.status)))
       << "\r\nContent-Type: application/json\r\nCache-Control: no-store\r\nConnection: close\r\n";
  if (!reply.allowed_methods.empty()) text << "Allow: " << reply.allowed_methods << "\r\n";
  text << "Content-Length: " << std::to_string(reply.json.size()) << "\r\n\r\n" << reply.json;
  return text.Finish();
}

}  // namespace

struct Server::State {
  void Accept();
  void Admit(Tcp::socket socket);

  // For what anybody can cause, so that a flood cannot fill the log.
  void Complain(const std::string& line) {
    if (reactor.Now() < next_complaint) return;
    next_complaint = reactor.Now() + kPauseBetweenComplaints;
    cli::Note(line);
  }

  net::Reactor& reactor;
  ConfigurationFiles& files;
  const client::LocalClient& daemon;
  Tcp::acceptor acceptor{reactor.context()};
  async::Timer retry{reactor};
  async::Time next_complaint;
  std::list<std::shared_ptr<Connection>> connections;  // The oldest is first.
};

class Server::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(State& server, Tcp::socket socket, std::shared_ptr<const Configuration> configuration)
      : server_(server),
        configuration_(std::move(configuration)),
        context_(Shared(configuration_->tls.get())),
        stream_(std::move(socket), context_),
        deadline_(server.reactor) {
    ErrorCode already_closed;
    name_ = EndpointText(stream_.next_layer().remote_endpoint(already_closed));
    stream_.next_layer().set_option(Tcp::no_delay(true), already_closed);
    parser_.header_limit(kLargestHeader);
    parser_.body_limit(kLargestBody);
  }

  // Empty until a device that the settings name has proven itself, and may have another connection.
  const std::string& device_name() const { return device_.name; }

  void Start() {
    CloseAfter(kLongestRequest);
    stream_.async_handshake(asio::ssl::stream_base::server, Then(&Connection::OnHandshake));
  }

  void Close() {
    const auto self = shared_from_this();
    if (worker_.joinable()) worker_.join();
    deadline_.Cancel();
    ErrorCode already_closed;
    stream_.next_layer().close(already_closed);
    server_.connections.remove(self);
  }

 private:
  // A step of the exchange. One type for them all keeps Asio's templates few.
  struct Step {
    void operator()(const ErrorCode& error, size_t /*bytes*/ = 0) const {
      if (self->stream_.next_layer().is_open()) (*self.*next)(error);
    }
    std::shared_ptr<Connection> self;
    void (Connection::*next)(const ErrorCode&);
  };

  // Asio's context frees the handle.
  static SSL_CTX* Shared(SSL_CTX* tls) {
    SSL_CTX_up_ref(tls);
    return tls;
  }

  Step Then(void (Connection::*next)(const ErrorCode&)) { return {shared_from_this(), next}; }

  void CloseAfter(async::Duration time) {
    deadline_.Set(server_.reactor.Now() + time, [this] { Close(); });
  }

  void OnHandshake(const ErrorCode& error) {
    if (error) {
      const long verdict = SSL_get_verify_result(stream_.native_handle());
      // A session that came from a pre-shared key has an unspecified verdict.
      const bool blames_certificate = verdict != X509_V_OK && verdict != X509_V_ERR_UNSPECIFIED;
      server_.Complain(
          name_ + ": TLS failed: " +
          (blames_certificate ? X509_verify_cert_error_string(verdict) : error.message()));
      return Linger({});
    }
    const Result<Device> device = Identify(*stream_.native_handle(), configuration_->settings);
    if (!device) {
      refusal_ = Reply::Refusal(401, device.error().message());
    } else if (CountConnections(device->name) >= kMostConnectionsOfADevice) {
      refusal_ =
          Reply::Refusal(503, "device " + Quoted(device->name) + " has too many requests open");
    } else {
      device_ = *device;
      name_ = Quoted(device_.name) + " at " + name_;
    }
    http::async_read_header(stream_, buffer_, parser_, Then(&Connection::OnHeader));
  }

  void OnHeader(const ErrorCode& error) {
    if (error || refusal_ || parser_.is_done()) return OnRequest(error);
    const auto& header = parser_.get();
    if (header.version() < 11 ||
        !boost::beast::iequals(header[http::field::expect], "100-continue")) {
      return ReadBody({});
    }
    asio::async_write(stream_, asio::const_buffer(kContinue.data(), kContinue.size()),
                      Then(&Connection::ReadBody));
  }

  void ReadBody(const ErrorCode& error) {
    if (error) return Close();
    http::async_read(stream_, buffer_, parser_, Then(&Connection::OnRequest));
  }

  size_t CountConnections(const std::string& device) const {
    return std::ranges::count(server_.connections, device, &Connection::device_name);
  }

  void OnRequest(const ErrorCode& error) {
    if (refusal_) return Send(*refusal_);
    if (error == http::error::body_limit || error == http::error::header_limit ||
        error == http::error::buffer_overflow) {
      return Send(Reply::Refusal(400, "a request may have " + std::to_string(kLargestHeader) +
                                          " bytes of headers and " + std::to_string(kLargestBody) +
                                          " of body"));
    }
    if (error && !parser_.got_some()) return Close();
    if (error) return Send(Reply::Refusal(400, "the request is not HTTP: " + error.message()));

    // The device was judged by the files as they were when it connected.
    const auto& current = server_.files.Current();
    if (!current || *current != configuration_) {
      return Send(Reply::Refusal(503, "the gateway's settings have changed; ask again"));
    }
    auto& message = parser_.get();
    auto request = Request::Parse(ToView(message.method_string()), ToView(message.target()),
                                  std::move(message.body()));
    if (!request) return Send(Reply::Refusal(400, request.error().message()));
    try {
      worker_ = std::thread([this, request = *std::move(request)] { Serve(request); });
      deadline_.Cancel();  // The daemon's client has a limit of its own.
    } catch (const std::system_error& failure) {
      Send(Reply::Refusal(503, failure.what()));
    }
  }

  // On a thread of its own, so that a peer that is slow holds up no other request.
  void Serve(const Request& request) {
    const Caller caller{device_, configuration_->settings, server_.daemon};
    const bool is_etsi = !request.path.empty() && request.path[0] == "api";
    const auto reply = std::make_shared<Reply>((is_etsi ? ServeEtsi : ServeSkip)(caller, request));
    server_.reactor.Post([self = shared_from_this(), reply] { self->Send(*reply); });
  }

  void Send(const Reply& reply) {
    if (!reply.note.empty()) {
      const std::string line = name_ + ": " + std::to_string(reply.status) + " " + reply.note;
      device_.name.empty() ? server_.Complain(line) : cli::Note(line);
    }
    CloseAfter(kLongestRequest);
    reply_ = Serialize(reply);
    asio::async_write(stream_, asio::const_buffer(reply_.Expose().data(), reply_.size()),
                      Then(&Connection::OnSent));
  }

  void OnSent(const ErrorCode& error) {
    reply_ = {};
    if (error) return Close();
    // So that this sends TLS's goodbye, and does not wait for the device's.
    SSL_set_shutdown(stream_.native_handle(), SSL_RECEIVED_SHUTDOWN);
    stream_.async_shutdown(Then(&Connection::Linger));
  }

  // Closing with bytes unread would reset the connection, and the device could lose the reply.
  void Linger(const ErrorCode& /*error*/) {
    device_ = {};
    CloseAfter(kLongestGoodbye);
    ErrorCode error;
    stream_.next_layer().shutdown(Tcp::socket::shutdown_send, error);
    Discard(error);
  }

  void Discard(const ErrorCode& error) {
    if (error) return Close();
    buffer_.clear();
    stream_.next_layer().async_read_some(buffer_.prepare(kLargestHeader),
                                         Then(&Connection::Discard));
  }

  State& server_;
  const std::shared_ptr<const Configuration> configuration_;
  asio::ssl::context context_;
  asio::ssl::stream<Tcp::socket> stream_;
  async::Timer deadline_;
  std::string name_;  // For the log.
  Device device_;
  std::optional<Reply> refusal_;
  boost::beast::flat_buffer buffer_{kLargestHeader + kLargestBody};
  http::request_parser<http::string_body> parser_;
  std::thread worker_;
  SecretBytes reply_;
};

void Server::State::Accept() {
  acceptor.async_accept([this](const ErrorCode& error, Tcp::socket socket) {
    if (error) {
      Complain("cannot accept: " + error.message());
      return retry.Set(reactor.Now() + kPauseAfterFailedAccept, [this] { Accept(); });
    }
    Admit(std::move(socket));
    Accept();
  });
}

void Server::State::Admit(Tcp::socket socket) {
  const auto& configuration = files.Current();
  if (!configuration) return;
  // The oldest gives way, or callers that say nothing could keep every device out.
  const auto is_unproven = [](const auto& connection) { return connection->device_name().empty(); };
  if (std::cmp_greater_equal(std::ranges::count_if(connections, is_unproven),
                             kMostUnprovenConnections)) {
    (*std::ranges::find_if(connections, is_unproven))->Close();
  }
  connections.push_back(std::make_shared<Connection>(*this, std::move(socket), *configuration));
  connections.back()->Start();
}

Server::Server(net::Reactor& reactor, const client::Address& address, ConfigurationFiles& files,
               const client::LocalClient& daemon)
    : state_(new State{reactor, files, daemon}) {
  try {
    const auto found =
        Tcp::resolver(reactor.context())
            .resolve(address.host, std::to_string(address.port), Tcp::resolver::numeric_service);
    state_->acceptor = Tcp::acceptor(reactor.context(), found.begin()->endpoint());
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error("cannot listen on " + address.ToString() + ": " +
                             error.code().message() + "; set `listen` to another address");
  }
  state_->Accept();
}

Server::~Server() {
  while (!state_->connections.empty()) state_->connections.front()->Close();
}

std::string Server::address() const { return EndpointText(state_->acceptor.local_endpoint()); }

}  // namespace pqkx::gateway
