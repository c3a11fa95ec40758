// Real files, followed into a real node.
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>

#include "common/config/peer_file.h"
#include "server/node/members.h"
#include "server/store/folder_registry.h"
#include "server/store/journal_file.h"
#include "simulation/world.h"

namespace pqkx::simulation {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Time = config::FileFollower::Time;

std::string Hex(size_t host) {
  const std::string digits = std::to_string(host);
  return std::string(64 - digits.size(), '0') + digits;
}
std::string FileOf(size_t host) { return "fingerprint = \"" + Hex(host) + "\"\n"; }
std::string Next(size_t host) { return "next_" + FileOf(host); }
std::string Joined(size_t host) { return FileOf(host) + "invitation = '0123456789abcdef'\n"; }
std::string Tunnel(int number) {
  return "wireguard = 'wg" + std::to_string(number) + ":" + std::string(43, 'A') + "='\n";
}

// While it lives, the process can open nothing.
class NoDescriptors {
 public:
  NoDescriptors() {
    getrlimit(RLIMIT_NOFILE, &old_);
    const rlimit none{0, old_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
  }
  ~NoDescriptors() { setrlimit(RLIMIT_NOFILE, &old_); }

 private:
  rlimit old_{};
};

// Drives the follower as a daemon does.
class PeerFiles : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "peers-XXXXXX";
    root_ = mkdtemp(name.data());
    Write("a", FileOf(1));
    Write("b", FileOf(2));
  }
  void TearDown() override { fs::remove_all(root_); }

  fs::path File(const std::string& name) const { return root_ / "dir/peers" / (name + ".toml"); }
  void Write(const std::string& name, const std::string& text) { WriteAt(File(name), text); }
  static void WriteAt(const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  void Link(const fs::path& target, const fs::path& link) {
    fs::create_symlink(target, root_ / "new-link");
    fs::rename(root_ / "new-link", link);
  }

  std::string Own(const std::string& key = "fingerprint") const {
    return key + " = '" + node_.identity().fingerprint().ToHex() + "'\n";
  }

  void Start() {
    if (!folder_) folder_.emplace();
    const config::Paths paths{root_ / "dir"};
    const server::Environment& environment = node_.environment();
    list_.emplace(world_.time, environment.workers, environment.monitor, root_ / "list");
    registry_.emplace(world_.time, environment.workers, environment.monitor, *folder_, paths,
                      state_.emplace(paths, /*is_replica=*/false));
    members_.emplace(node_, *registry_, *list_);
    folder_->Follow({.path = paths.peers(),
                     .wants = config::IsPeerFile,
                     .take = std::bind_front(&server::Members::SetFile, &*members_),
                     .done = [this](bool /*sound*/) { members_->Apply(); },
                     .waits_for_editors = true},
                    now_);
    members_->Apply();
  }

  bool Readable() const {
    pollfd events{.fd = folder_->descriptor(), .events = POLLIN};
    return poll(&events, 1, 0) > 0;
  }

  // Returns the number of Updates.
  int Run(std::chrono::milliseconds later = 0s) {
    now_ += later;
    int updates = 0;
    for (; Readable() || folder_->NextUpdate() <= now_; ++updates) folder_->Update(now_);
    return updates;
  }

  const config::Peer& Served(const std::string& name) { return node_.peers().at(name)->config(); }

  // Such as "a=1 b=2 ".
  std::string InForce() const {
    std::string text;
    for (const auto& [name, peer] : node_.peers()) {
      text += name + "=" + std::to_string(std::stoi(peer->config().fingerprint.ToHex())) + " ";
    }
    return text;
  }

  std::vector<std::string> Problems() const {
    std::vector<std::string> messages;
    for (const Error& problem : folder_->problems()) messages.push_back(problem.message());
    for (const Error& problem : members_->faults()) messages.push_back(problem.message());
    return messages;
  }

  World world_;
  server::Node& node_ = world_.Add("hub").node();
  fs::path root_;
  std::optional<config::FileFollower> folder_;
  std::optional<server::StateFolder> state_;
  std::optional<server::JournalFile> list_;
  std::optional<server::FolderRegistry> registry_;
  std::optional<server::Members> members_;
  Time now_ = Time() + 1h;
};

TEST_F(PeerFiles, SleepsWhileOnlyOtherFilesChange) {
  Start();
  WriteAt(root_ / "dir/api.sock", "x");
  WriteAt(root_ / "other", "x");
  Run();
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
  Write(".hidden", "x");
  WriteAt(File("a").string() + "~", "x");
  Run();
  EXPECT_EQ(InForce(), "a=1 b=2 ");
  EXPECT_THAT(Problems(), IsEmpty());
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
}

TEST_F(PeerFiles, ABadFileHoldsUpNoRemovalAndNoNewFingerprint) {
  Write("bad", "\nfingerprint = 'abc'");
  mkfifo(File("pipe").c_str(), 0600);
  Start();
  EXPECT_EQ(InForce(), "a=1 b=2 ");
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("bad.toml line 2"), HasSubstr("pipe.toml")));
  fs::remove(File("a"));
  Write("b", FileOf(3));
  folder_->StartRescan();
  EXPECT_TRUE(folder_->rescanning());
  Run();
  EXPECT_FALSE(folder_->rescanning());
  EXPECT_EQ(InForce(), "b=3 ");
}

TEST_F(PeerFiles, ABrokenFileKeepsItsSettingsOnlyWithItsFingerprint) {
  Start();
  for (const std::string& text : {FileOf(1) + "endpoint = not toml", "rotate = 5\n" + FileOf(1),
                                  "\xef\xbb\xbf" + FileOf(1) + "x"}) {
    Write("a", text);
    Run();
    Run(1min);
    EXPECT_EQ(InForce(), "a=1 b=2 ") << text;
    EXPECT_THAT(Problems(), ElementsAre(HasSubstr("a.toml line")));
  }
  for (const std::string& text :
       {FileOf(3) + "x", FileOf(1) + FileOf(3), "[old]\n" + FileOf(1),
        "x = '''\n" + FileOf(1) + "'''", std::string("fingerprint = 'abc'")}) {
    Write("a", FileOf(1));
    Run();
    Write("a", text);
    Run();
    EXPECT_EQ(InForce(), "b=2 ") << text;
  }
}

TEST_F(PeerFiles, AFileThatIsMissingEmptyOrUnreadableIsSuspendedAfterASecond) {
  const std::vector<std::function<void()>> ways = {
      [&] { fs::remove(File("a")); }, [&] { Write("a", ""); },
      [&] { Write("a", FileOf(1) + std::string(70'000, '\n')); },
      [&] { Link("nowhere", File("a")); }, [&] { Link("a.toml", File("a")); }};
  Start();
  for (const auto& lose : ways) {
    fs::remove(File("a"));
    Write("a", FileOf(1));
    Run();
    lose();
    Run();
    Run(999ms);
    EXPECT_EQ(InForce(), "a=1 b=2 ");
    Run(1ms);
    EXPECT_EQ(InForce(), "b=2 ");
    EXPECT_TRUE(node_.IsSuspended("a"));
  }
}

TEST_F(PeerFiles, AnEditorsSaveCostsNothing) {
  Start();
  fs::remove(File("a"));
  Run();
  Write("a", FileOf(1) + "endpoint = 'pi'");
  Run(500ms);
  Run(1min);
  EXPECT_THAT(world_.log, Not(HasSubstr("peer a")));
  EXPECT_EQ(Served("a").EndpointText(), "pi:7448");
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
}

TEST_F(PeerFiles, AClashCostsTheNewcomerUntilTheWayIsFree) {
  Start();
  Write("0", "\n" + FileOf(2));
  Write("a", Own());
  Run();
  EXPECT_EQ(InForce(), "b=2 ");
  EXPECT_THAT(Problems(), ElementsAre(AllOf(HasSubstr("0.toml line 2"), HasSubstr("'b' and '0'")),
                                      HasSubstr("own fingerprint")));
  Write("b", FileOf(3));
  Run();
  EXPECT_EQ(InForce(), "0=2 b=3 ");
}

TEST_F(PeerFiles, PeersMayBeRenamedOrSwapFingerprintsOrTunnels) {
  Start();
  Write("a", FileOf(2) + Tunnel(0));
  Write("b", FileOf(1) + Tunnel(1));
  Run();
  EXPECT_EQ(InForce(), "a=2 b=1 ");
  Write("a", FileOf(2) + Tunnel(1));
  Run();
  EXPECT_EQ(Served("a").wireguard->interface, "wg0");
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("a.toml line 2")));
  Write("b", FileOf(1) + Tunnel(0));
  Run();
  EXPECT_EQ(Served("a").wireguard->interface, "wg1");
  EXPECT_EQ(Served("b").wireguard->interface, "wg0");
  fs::rename(File("a"), File("c"));
  Run();
  Run(1s);
  EXPECT_EQ(InForce(), "b=1 c=2 ");
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(PeerFiles, SeesEditsBehindLinks) {
  WriteAt(root_ / "store/a", FileOf(1));
  Link(root_ / "store/a", File("a"));
  fs::create_hard_link(File("b"), root_ / "b");
  Start();
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
  WriteAt(root_ / "store/a", FileOf(3));
  WriteAt(root_ / "b", FileOf(4));
  Run();
  EXPECT_EQ(InForce(), "a=3 b=4 ");
  WriteAt(root_ / "store/new", FileOf(5));
  fs::rename(root_ / "store/new", root_ / "store/a");
  Run();
  EXPECT_EQ(InForce(), "a=5 b=4 ");
  fs::rename(root_ / "store", root_ / "old");
  Run();
  Run(1s);
  EXPECT_EQ(InForce(), "b=4 ");
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("a.toml is a link")));
  WriteAt(root_ / "store/a", FileOf(6));
  Run();
  EXPECT_EQ(InForce(), "a=6 b=4 ");
}

TEST_F(PeerFiles, SeesKubernetesSwapItsLink) {
  const fs::path peers = File("a").parent_path();
  const auto publish = [&](size_t version) {
    const std::string data = ".." + std::to_string(version);
    for (size_t i = 0; i < 6; ++i) WriteAt(peers / data / std::to_string(i), FileOf(version + i));
    Link(data, peers / "..data");
  };
  publish(10);
  for (size_t i = 0; i < 6; ++i) Link("..data/" + std::to_string(i), File({char('a' + i)}));
  Start();
  for (const size_t version : {20, 30}) {
    publish(version);
    Run();
  }
  EXPECT_EQ(InForce(), "a=30 b=31 c=32 d=33 e=34 f=35 ");
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
}

TEST_F(PeerFiles, FollowsAFolderThatComesLateOrIsReplaced) {
  fs::rename(root_ / "dir", root_ / "first");
  Start();
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
  fs::rename(root_ / "first", root_ / "dir");
  Run();
  EXPECT_EQ(InForce(), "a=1 b=2 ");
  fs::rename(root_ / "dir", root_ / "first");
  Write("a", FileOf(3));
  Run();
  Run(1s);
  EXPECT_EQ(InForce(), "a=3 ");
  Write("c", FileOf(4));
  Run();
  EXPECT_EQ(InForce(), "a=3 c=4 ");
}

TEST_F(PeerFiles, RecheckNeedsNoEvent) {
  Start();
  Write("a", "\n" + FileOf(3));
  Write("c", FileOf(4));
  WriteAt(root_ / "dir/outside.toml", FileOf(5));
  for (const std::string name : {"a", "b", "c", "d", "../outside", ""}) {
    EXPECT_EQ(folder_->Recheck(root_ / "dir/peers", name + ".toml", now_),
              name == "a" || name == "c");
  }
  EXPECT_EQ(InForce(), "a=3 b=2 c=4 ");
}

TEST_F(PeerFiles, PollsWithoutInotify) {
  {
    const NoDescriptors none;
    folder_.emplace();
  }
  ASSERT_EQ(folder_->descriptor(), -1);
  Start();
  Write("a", FileOf(3));
  Write("c", FileOf(4));
  Run(2s);
  EXPECT_EQ(InForce(), "a=3 b=2 c=4 ");
}

TEST_F(PeerFiles, AWantOfDescriptorsCostsOnlyTheFilesThatChangedAndOnlyForNow) {
  Start();
  Write("a", "\n" + FileOf(3));
  {
    const NoDescriptors none;
    for (folder_->StartRescan(); folder_->rescanning();) folder_->Update(now_);
  }
  EXPECT_EQ(InForce(), "b=2 ");
  EXPECT_THAT(Problems(), testing::IsSupersetOf({HasSubstr("cannot list"), HasSubstr("a.toml")}));
  Run(2s);
  EXPECT_EQ(InForce(), "a=3 b=2 ");
  EXPECT_THAT(Problems(), IsEmpty());
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
}

TEST_F(PeerFiles, CatchesUpAfterTheKernelDropsEvents) {
  size_t room = 0;
  std::ifstream("/proc/sys/fs/inotify/max_queued_events") >> room;
  if (room > 100'000) GTEST_SKIP() << "the queue is too long to fill";
  Start();
  for (size_t i = 0; i <= room; ++i) chmod(File(i % 2 == 0 ? "a" : "b").c_str(), 0644);
  Write("c", FileOf(3));
  Run();
  EXPECT_EQ(InForce(), "a=1 b=2 c=3 ");
}

TEST_F(PeerFiles, AFullFolderLeavesOutNewcomersAndIsRescannedInSlices) {
  for (size_t i = 3; i <= config::kMostPeers; ++i) Write("p" + std::to_string(i), FileOf(i));
  Start();
  Write("0", FileOf(0));
  EXPECT_EQ(Run(), 1);
  EXPECT_EQ(node_.peer_count(), config::kMostPeers);
  EXPECT_THAT(Problems(), ElementsAre(AllOf(HasSubstr("0.toml"), HasSubstr("limit of 10000"))));
  fs::remove(File("p9"));
  folder_->StartRescan();
  EXPECT_GT(Run(), 50);
  EXPECT_TRUE(node_.peers().contains("0") && !node_.peers().contains("p9"));
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(PeerFiles, ANextFingerprintThatTakesOverIsTheSameHost) {
  Start();
  for (const std::string& text : {Next(7) + FileOf(1), FileOf(7) + Next(7), FileOf(7)}) {
    Write("a", text);
    Run();
  }
  EXPECT_EQ(InForce(), "a=7 b=2 ");
  EXPECT_THAT(world_.log, Not(HasSubstr("peer a")));
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(PeerFiles, AFingerprintThatIsWithdrawnGoesWhateverElseIsWrong) {
  Start();
  // Broken, and then clashing with b.
  for (const std::string& text :
       {FileOf(1) + "x = 1", FileOf(7) + "x = 1", FileOf(1) + Next(8) + "x = 1",
        FileOf(1) + Next(2), FileOf(7) + Next(2), FileOf(1) + Own("next_fingerprint")}) {
    Write("a", FileOf(1) + Next(7));
    Run();
    Write("a", FileOf(1) + Next(7) + "x = 1");
    Run();
    EXPECT_EQ(InForce(), "a=1 b=2 ");
    Write("a", text);
    Run();
    EXPECT_EQ(InForce(), "b=2 ") << text;
  }
}

class JoinedPeers : public PeerFiles {
 protected:
  fs::path JoinedFile(const std::string& name) const {
    return root_ / "dir/state/peers" / (name + ".toml");
  }
};

TEST_F(JoinedPeers, AreFollowedFromBeforeTheirFolderExists) {
  Start();
  WriteAt(JoinedFile("c"), Joined(3));
  Run();
  EXPECT_EQ(InForce(), "a=1 b=2 c=3 ");
  fs::remove(JoinedFile("c"));
  Run();
  Run(1s);
  EXPECT_EQ(InForce(), "a=1 b=2 ");
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
}

TEST_F(JoinedPeers, NeverDisplaceTheOperatorsOwn) {
  WriteAt(JoinedFile("0"), Joined(2));
  WriteAt(JoinedFile("a"), Joined(3));
  WriteAt(JoinedFile("c"), Joined(4));
  Write("c", "broken");
  Start();
  EXPECT_EQ(InForce(), "a=1 b=2 ");
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("dir/peers/c.toml"),
                                      HasSubstr("a peer that joined: peers 'b' and '0'")));
}

TEST_F(JoinedPeers, MayNameNoTunnelAndNoEndpoint) {
  WriteAt(JoinedFile("c"), Joined(3) + Tunnel(0));
  WriteAt(JoinedFile("d"), Joined(4) + "endpoint = 'elsewhere.example'");
  Start();
  EXPECT_EQ(InForce(), "a=1 b=2 ");
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("not as the daemon wrote"),
                                      HasSubstr("not as the daemon wrote")));
}

}  // namespace
}  // namespace pqkx::simulation
