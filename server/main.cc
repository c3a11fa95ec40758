#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>

#include "common/config/plain_text.h"
#include "pqkx/text.h"
#include "pqkx/version.h"
#include "server/daemon.h"
#include "server/system/process.h"

namespace pqkx::server {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

constexpr const char* kFooter =
    R"(Flags override DIR/pqkxd.toml. SIGHUP reads the files again; SIGTERM stops.

Examples:
  pqkxd                                  serve this host alone, on 127.0.0.1:7448
  pqkxd --listen 0.0.0.0:7448            serve other hosts too
  pqkxd --listen off                     only call other hosts
  pqkxd --allow standard,mlwr-p1         choose the schemes
  pqkxd --metrics 127.0.0.1:7449         serve Prometheus metrics at /metrics)";

struct Flags {
  std::string dir;
  std::string socket;
  Options options;
};

// `parse` takes the text, and returns a Result for `out`.
template <typename T>
void AddParsed(CLI::App& app, const std::string& flag, const std::string& type,
               std::optional<T>& out, const std::function<Result<T>(const std::string&)>& parse,
               const std::string& help) {
  const auto store = [flag, &out, parse](const std::string& text) {
    const Result<T> parsed = parse(text);
    if (!parsed) throw CLI::ValidationError(flag, parsed.error().message());
    out.emplace(*parsed);
  };
  app.add_option_function<std::string>(flag, store, help)->type_name(type);
}

void AddFlags(CLI::App& app, Flags& flags) {
  Options& options = flags.options;
  app.set_version_flag("--version", "pqkxd " + std::string(Version()));
  app.footer(kFooter);
  app.add_option("--dir", flags.dir, "Folder of the identity, settings and peers (or PQKX_DIR)")
      ->type_name("DIR");
  AddParsed<config::Listen>(app, "--listen", "HOST:PORT|off", options.listen, config::ParseListen,
                            "Where peers call; port 0 takes any (default 127.0.0.1:7448)");
  app.add_option("--socket", flags.socket, "Where applications call (or PQKX_SOCKET)")
      ->type_name("PATH");
  AddParsed<client::Address>(app, "--metrics", "HOST:PORT", options.metrics, config::ParseMetrics,
                             "Where to serve Prometheus metrics (default: off)");
  AddParsed<config::AddressRanges>(
      app, "--trusted-proxies", "LIST", options.trusted_proxies, config::ParseAddressRanges,
      "Addresses or ranges that send the PROXY header, version 2 (default: none)");
  AddParsed<config::EtcdUrls>(
      app, "--etcd", "URL,URL", options.etcd, config::ParseEtcdUrls,
      "Act as one host with the daemons that share this identity and etcd (default: off)");
  const auto check_list = [&options](const std::string& list) -> Result<std::string> {
    PQKX_TRY(AllowList::Parse(list, options.kems));
    return list;
  };
  AddParsed<std::string>(app, "--allow", "LIST", options.allow, check_list,
                         "Tiers, scheme names or 'all' (default standard,research)");
  AddParsed<std::string>(app, "--log-level", "LEVEL", options.log_level, config::ParseLogLevel,
                         "trace, debug, info, warn or error (default info)");
  app.add_flag("--audit", options.audit, "Log who is given or refused each key, by its id");
}

void RefuseUnknownWords(const CLI::App& app) {
  if (app.remaining().empty()) return;
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) flags.push_back(option->get_name());
  const std::vector<std::string_view> names(flags.begin(), flags.end());
  const std::string word = app.remaining().front();
  throw CLI::ValidationError("unknown argument " + Quoted(word) +
                             Suggestion(word.substr(0, word.find('=')), names));
}

// gRPC reads its environment once, so this runs before any thread starts.
void PrepareGrpc() {
  unsetenv("GRPC_POLL_STRATEGY");  // Two servers can share a queue only under epoll, the default.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);  // Or any caller could fill the log.
}

// A message may quote a file or its name.
struct PrintableMessage : spdlog::custom_flag_formatter {
  void format(const spdlog::details::log_msg& message, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    line.append(config::Printable({message.payload.data(), message.payload.size()}));
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<PrintableMessage>();
  }
};

int RunDaemon(Flags flags) {
  PrepareProcess();
  spdlog::set_default_logger(spdlog::stderr_logger_mt("pqkxd"));
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<PrintableMessage>('*').set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %*");
  spdlog::set_formatter(std::move(formatter));
  PrepareGrpc();

  const config::Paths paths =
      config::FindPaths(config::Role::kDaemon, flags.dir, flags.socket).value();
  flags.options.paths = paths;
  const std::unique_ptr<Daemon> daemon = Daemon::Start(std::move(flags.options)).value();
  daemon->HandleSignals();

  std::cout << "fingerprint " << daemon->fingerprint().ToHex() << '\n';
  std::cout << "socket " << paths.socket.string() << '\n';
  if (!daemon->metrics_address().empty()) {
    std::cout << "metrics on " << daemon->metrics_address() << '\n';
  }
  std::cout << "listening on " << (daemon->address().empty() ? "nothing" : daemon->address())
            << '\n'
            << std::flush;
  NotifyServiceManager("READY=1");

  daemon->Run();
  spdlog::info("stopping");
  NotifyServiceManager("STOPPING=1");
  return 0;
}

int Main(int argc, char** argv) {
  CLI::App app("Post-quantum key exchange: answers peers, and gives keys to applications.",
               "pqkxd");
  try {
    Flags flags{.options = {.kems = EveryKem(*Catalog::Active().value())}};
    AddFlags(app, flags);
    app.allow_extras()->parse(argc, argv);
    RefuseUnknownWords(app);
    return RunDaemon(std::move(flags));
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    std::cerr << "pqkxd: " << config::Printable(error.what()) << "\npqkxd: see `pqkxd --help`\n";
    return kWrongUsage;
  } catch (const std::exception& error) {
    std::cerr << "pqkxd: " << config::Printable(error.what()) << '\n';
    return kFailure;
  }
}

}  // namespace
}  // namespace pqkx::server

int main(int argc, char** argv) { return pqkx::server::Main(argc, argv); }
