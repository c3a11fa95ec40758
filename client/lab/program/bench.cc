// The `pqkx bench` commands.
#include <algorithm>

#include "cli/peer_handshake.h"
#include "lab/arith_bench.h"
#include "lab/handshake_bench.h"
#include "lab/kem_bench.h"
#include "lab/papers/papers.h"
#include "lab/program/commands.h"
#include "lab/program/session.h"
#include "lab/sign_bench.h"
#include "pqkx/text.h"

namespace pqkx::lab {
namespace {

std::vector<EmulatedLink> ChosenLinks(const Arguments& arguments) {
  std::vector<EmulatedLink> links;
  for (const std::string& name : arguments.List("--link")) {
    const EmulatedLink link = cli::ValueOfOption("--link", FindLink(name));
    if (std::ranges::count(links, link) == 0) links.push_back(link);
  }
  if (links.empty()) links.emplace_back();
  if (!arguments.Has("--rtt") && !arguments.Has("--rate")) return links;

  if (links.size() > 1) throw UsageError("--rtt and --rate change one link; give only one --link");
  EmulatedLink& link = links.front();
  link.name = "custom";
  link.emulated = true;
  if (arguments.Has("--rate")) link.bits_per_second = arguments.Parsed("--rate", ParseRate);
  if (arguments.Has("--rtt")) link.rtt_us = arguments.Duration("--rtt").count();
  if (link.rtt_us > 20'000'000) throw UsageError("--rtt: the most is 20s");
  return links;
}

std::vector<std::string_view> ChosenConnections(const Arguments& arguments) {
  const std::string word = ToLower(arguments.Text("--connection"));
  if (word == kWarm) return {kWarm};
  if (word == kCold) return {kCold};
  if (word == "both") return {kWarm, kCold};
  throw UsageError("--connection: expected warm, cold or both, not " + Quoted(word));
}

}  // namespace

int BenchKem(const Arguments& arguments) {
  BenchSession session(arguments);
  const Catalog& catalog = session.catalog();
  const std::vector<const Kem*> chosen = ChosenSchemes(arguments, catalog);
  const Effort effort = kKemEffort.OrExactly(ChosenCount(arguments));
  session.run().results =
      MeasureKems(chosen.empty() ? catalog.kems() : chosen, catalog.backend(), effort, session);
  return session.Finish();
}

int BenchArith(const Arguments& arguments) {
  BenchSession session(arguments);
  const Effort effort = kArithEffort.OrExactly(ChosenCount(arguments));
  session.run().results = MeasureArith(ArithTrials().value(), effort, session).value();
  return session.Finish();
}

int BenchPapers(const Arguments& arguments) {
  BenchSession session(arguments);
  session.run().results =
      JudgePapers(GatherEvidence(session.catalog(), ChosenCount(arguments), session).value());
  return session.Finish();
}

int BenchSign(const Arguments& arguments) {
  BenchSession session(arguments);
  const std::vector<std::string> chosen =
      arguments.Has("--scheme")
          ? cli::ValueOfOption("--scheme", FindSignatures(arguments.List("--scheme")))
          : SignatureNames();
  const Effort effort = kSignEffort.OrExactly(ChosenCount(arguments));
  session.run().results = MeasureSignatures(chosen, effort, session);
  return session.Finish();
}

// A run measures one path, so it does not move among a peer's endpoints.
const client::Address& FirstToAnswer(const std::vector<client::Address>& addresses) {
  return *std::find_if(addresses.begin(), addresses.end() - 1, [](const client::Address& address) {
    return static_cast<bool>(client::Connection(address).Connect(client::kFollowLink));
  });
}

int BenchHandshake(const Arguments& arguments) {
  BenchSession session(arguments);
  const auto [addresses, options] = cli::ChooseTarget(arguments);
  HandshakePlan plan{.address = FirstToAnswer(addresses),
                     .options = options,
                     .kems = ChosenSchemes(arguments, session.catalog()),
                     .links = ChosenLinks(arguments),
                     .connections = ChosenConnections(arguments),
                     .count = ChosenCount(arguments),
                     .concurrency = arguments.Integer("--concurrency", 1, 128)};
  plan.options.timeout =
      arguments.Has("--timeout") ? arguments.PositiveDuration("--timeout") : client::kFollowLink;
  if (plan.kems.empty() && arguments.Has("--peer")) plan.kems = {options.kem};
  MeasureHandshakes(std::move(plan), session, session.run()).value();

  const int status = session.Finish();
  const auto& rows = std::get<std::vector<HandshakeResult>>(session.run().results);
  return std::ranges::any_of(rows, [](auto& row) { return row.failures > 0; }) ? cli::kFailure
                                                                               : status;
}

}  // namespace pqkx::lab
