// The applications of replicas.py. Each makes a key at a peer, claims it at the next of the hub's
// sockets, and starts again.
//
//   key_calls handshake|instant APPLICATIONS SECONDS PEERS_SOCKET HUBS_SOCKET...
//
// It prints keys a second, and the median and 99th percentile of a create and of a claim, in ms.
#include <algorithm>
#include <future>
#include <iostream>

#include "pqkx/client/local_client.h"

namespace pqkx {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

struct Times {
  std::vector<double> creates;
  std::vector<double> claims;
};

Times RunApplication(bool fresh, Clock::time_point end, std::span<const std::string> sockets) {
  const std::vector<client::LocalClient> daemons(sockets.begin(), sockets.end());
  Times times;
  for (size_t turn = 0; Clock::now() < end; ++turn) {
    const auto start = Clock::now();
    const auto made = daemons[0].CreateKey("hub", "bench", {.fresh = fresh}).value();
    const auto middle = Clock::now();
    const auto& hub = daemons[1 + turn % (daemons.size() - 1)];
    const client::Key claimed = hub.ClaimKey("pi", "bench", made.key.id).value();
    times.creates.push_back(Milliseconds(middle - start).count());
    times.claims.push_back(Milliseconds(Clock::now() - middle).count());
    if (made.instant == fresh ||
        !ConstantTimeEqual(claimed.secret.Expose(), made.key.secret.Expose())) {
      throw std::runtime_error("the key is wrong");
    }
  }
  return times;
}

void PrintPercentiles(std::vector<double> times) {
  std::ranges::sort(times);
  std::cout << ' ' << times[times.size() / 2] << ' ' << times[times.size() * 99 / 100];
}

}  // namespace
}  // namespace pqkx

int main(int argc, char** argv) {
  if (argc < 6) return 2;
  const std::vector<std::string> words(argv, argv + argc);
  const std::chrono::seconds span(std::stoi(words[3]));
  std::vector<std::future<pqkx::Times>> applications(std::stoi(words[2]));
  for (auto& application : applications) {
    application = std::async(std::launch::async, pqkx::RunApplication, words[1] == "handshake",
                             pqkx::Clock::now() + span, std::span(words).subspan(4));
  }
  pqkx::Times all;
  for (auto& application : applications) {
    const pqkx::Times one = application.get();
    all.creates.insert(all.creates.end(), one.creates.begin(), one.creates.end());
    all.claims.insert(all.claims.end(), one.claims.begin(), one.claims.end());
  }
  std::cout << all.claims.size() / span.count();
  pqkx::PrintPercentiles(all.creates);
  pqkx::PrintPercentiles(all.claims);
  std::cout << '\n';
}
