#include "pqkx/config/peer_folder.h"

#include <gmock/gmock.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>
#include <map>

namespace pqkx::config {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Time = PeerFolder::Time;

std::string Hex(size_t host) {
  const std::string digits = std::to_string(host);
  return std::string(64 - digits.size(), '0') + digits;
}
std::string Host(size_t host) { return "fingerprint = \"" + Hex(host) + "\"\n"; }
std::string Next(size_t host) { return "next_" + Host(host); }
std::string Joined(size_t host) { return Host(host) + "invitation = '0123456789abcdef'\n"; }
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

// Drives the folder as a daemon does, and keeps the peers that the changes add up to.
class PeerFolderTest : public testing::Test {
 protected:
  static constexpr size_t kOwn = 999'999;

  void SetUp() override {
    std::string name = testing::TempDir() + "peers-XXXXXX";
    root_ = mkdtemp(name.data());
    Write("a", Host(1));
    Write("b", Host(2));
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

  void Open() {
    folder_.emplace(Paths{root_ / "dir"}, Fingerprint::Parse(Hex(kOwn)).value(), joined_);
  }
  void Start() {
    Open();
    Apply(folder_->ReadAll(now_));
  }

  bool Readable() const {
    pollfd events{.fd = folder_->descriptor(), .events = POLLIN};
    return poll(&events, 1, 0) > 0;
  }

  // Returns the number of Updates.
  int Run(std::chrono::milliseconds later = 0s) {
    now_ += later;
    int updates = 0;
    for (; Readable() || folder_->NextUpdate() <= now_; ++updates) Apply(folder_->Update(now_));
    return updates;
  }

  void Apply(const PeerFolder::Changes& changes) {
    for (const std::string& name : changes.removed) EXPECT_EQ(peers_.erase(name), 1);
    for (const Peer& peer : changes.changed) {
      const auto [old, is_new] = peers_.emplace(peer.name, peer);
      EXPECT_TRUE(is_new || (old->second != peer && peer.Continues(old->second)));
      old->second = peer;
    }
    removals_ += changes.removed.size();
    EXPECT_EQ(peers_.size(), folder_->size());
  }

  // Such as "a=1 b=2 ".
  std::string InForce() const {
    std::string text;
    for (const auto& [name, peer] : peers_) {
      text += name + "=" + std::to_string(std::stoi(peer.fingerprint.ToHex())) + " ";
    }
    return text;
  }

  std::vector<std::string> Problems() const {
    std::vector<std::string> messages;
    for (const Error& problem : folder_->problems()) messages.push_back(problem.message());
    return messages;
  }

  PeerFolder::Joined joined_ = PeerFolder::Joined::kIgnored;
  fs::path root_;
  std::optional<PeerFolder> folder_;
  Time now_ = Time() + 1h;
  std::map<std::string, Peer> peers_;
  size_t removals_ = 0;
};

TEST_F(PeerFolderTest, SleepsWhileOnlyOtherFilesChange) {
  Start();
  WriteAt(root_ / "dir/state", "x");
  WriteAt(root_ / "other", "x");
  EXPECT_FALSE(Readable());
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
  Write(".hidden", "x");
  WriteAt(File("a").string() + "~", "x");
  Run();
  EXPECT_EQ(InForce(), "a=1 b=2 ");
  EXPECT_THAT(Problems(), IsEmpty());
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
}

TEST_F(PeerFolderTest, ABadFileHoldsUpNoRemovalAndNoNewFingerprint) {
  Write("bad", "\nfingerprint = 'abc'");
  mkfifo(File("pipe").c_str(), 0600);
  Start();
  EXPECT_EQ(InForce(), "a=1 b=2 ");
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("bad.toml line 2"), HasSubstr("pipe.toml")));
  fs::remove(File("a"));
  Write("b", Host(3));
  folder_->StartRescan();
  EXPECT_TRUE(folder_->rescanning());
  Run();
  EXPECT_FALSE(folder_->rescanning());
  EXPECT_EQ(InForce(), "b=3 ");
}

TEST_F(PeerFolderTest, ABrokenFileKeepsItsSettingsOnlyWithItsFingerprint) {
  Start();
  for (const std::string& text : {Host(1) + "endpoint = not toml", "rotate = 5\n" + Host(1),
                                  "\xef\xbb\xbf" + Host(1) + "x"}) {
    Write("a", text);
    Run();
    Run(1min);
    EXPECT_EQ(InForce(), "a=1 b=2 ") << text;
    EXPECT_THAT(Problems(), ElementsAre(HasSubstr("a.toml line")));
  }
  for (const std::string& text :
       {Host(3) + "x", Host(1) + Host(3), "[old]\n" + Host(1), "x = '''\n" + Host(1) + "'''",
        std::string("fingerprint = 'abc'")}) {
    Write("a", Host(1));
    Run();
    Write("a", text);
    Run();
    EXPECT_EQ(InForce(), "b=2 ") << text;
  }
}

TEST_F(PeerFolderTest, AFileThatStatesNothingIsGoneAfterASecond) {
  const std::vector<std::function<void()>> ways = {
      [&] { fs::remove(File("a")); },      [&] { Write("a", ""); },
      [&] { Write("a", "# " + Host(1)); }, [&] { Write("a", Host(1) + std::string(70'000, '\n')); },
      [&] { Link("nowhere", File("a")); }, [&] { Link("a.toml", File("a")); }};
  Start();
  for (const auto& lose : ways) {
    fs::remove(File("a"));
    Write("a", Host(1));
    Run();
    lose();
    Run();
    Run(999ms);
    EXPECT_EQ(InForce(), "a=1 b=2 ");
    Run(1ms);
    EXPECT_EQ(InForce(), "b=2 ");
  }
}

TEST_F(PeerFolderTest, AnEditorsSaveCostsNothing) {
  Start();
  fs::remove(File("a"));
  Run();
  Write("a", Host(1) + "endpoint = 'pi'");
  Run(500ms);
  Run(1min);
  EXPECT_EQ(removals_, 0);
  EXPECT_EQ(peers_.at("a").EndpointText(), "pi:7448");
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
}

TEST_F(PeerFolderTest, AClashCostsTheNewcomerUntilTheWayIsFree) {
  Start();
  Write("0", "\n" + Host(2));
  Write("a", Host(kOwn));
  Run();
  EXPECT_EQ(InForce(), "b=2 ");
  EXPECT_THAT(Problems(), ElementsAre(AllOf(HasSubstr("0.toml line 2"), HasSubstr("'b' and '0'")),
                                      HasSubstr("own fingerprint")));
  Write("b", Host(3));
  Run();
  EXPECT_EQ(InForce(), "0=2 b=3 ");
}

TEST_F(PeerFolderTest, PeersMayBeRenamedOrSwapFingerprintsOrTunnels) {
  Start();
  Write("a", Host(2) + Tunnel(0));
  Write("b", Host(1) + Tunnel(1));
  Run();
  EXPECT_EQ(InForce(), "a=2 b=1 ");
  Write("a", Host(2) + Tunnel(1));
  Run();
  EXPECT_EQ(peers_.at("a").wireguard->interface, "wg0");
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("a.toml line 2")));
  Write("b", Host(1) + Tunnel(0));
  Run();
  EXPECT_EQ(peers_.at("a").wireguard->interface, "wg1");
  EXPECT_EQ(peers_.at("b").wireguard->interface, "wg0");
  fs::rename(File("a"), File("c"));
  Run();
  EXPECT_EQ(InForce(), "b=1 c=2 ");
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(PeerFolderTest, SeesEditsBehindLinks) {
  WriteAt(root_ / "store/a", Host(1));
  Link(root_ / "store/a", File("a"));
  fs::create_hard_link(File("b"), root_ / "b");
  Start();
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
  WriteAt(root_ / "store/a", Host(3));
  WriteAt(root_ / "b", Host(4));
  Run();
  EXPECT_EQ(InForce(), "a=3 b=4 ");
  WriteAt(root_ / "store/new", Host(5));
  fs::rename(root_ / "store/new", root_ / "store/a");
  Run();
  EXPECT_EQ(InForce(), "a=5 b=4 ");
  fs::rename(root_ / "store", root_ / "old");
  Run();
  Run(1s);
  EXPECT_EQ(InForce(), "b=4 ");
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("a.toml is a link")));
  WriteAt(root_ / "store/a", Host(6));
  Run();
  EXPECT_EQ(InForce(), "a=6 b=4 ");
}

TEST_F(PeerFolderTest, SeesKubernetesSwapItsLink) {
  const fs::path peers = File("a").parent_path();
  const auto publish = [&](size_t version) {
    const std::string data = ".." + std::to_string(version);
    for (size_t i = 0; i < 6; ++i) WriteAt(peers / data / std::to_string(i), Host(version + i));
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

TEST_F(PeerFolderTest, FollowsAFolderThatComesLateOrIsReplaced) {
  fs::rename(root_ / "dir", root_ / "first");
  Start();
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
  fs::rename(root_ / "first", root_ / "dir");
  Run();
  EXPECT_EQ(InForce(), "a=1 b=2 ");
  fs::rename(root_ / "dir", root_ / "first");
  Write("a", Host(3));
  Run();
  Run(1s);
  EXPECT_EQ(InForce(), "a=3 ");
  Write("c", Host(4));
  Run();
  EXPECT_EQ(InForce(), "a=3 c=4 ");
}

TEST_F(PeerFolderTest, RecheckNeedsNoEvent) {
  Start();
  Write("a", "\n" + Host(3));
  Write("c", Host(4));
  WriteAt(root_ / "dir/outside.toml", Host(5));
  fs::remove(File("b"));
  for (const char* name : {"a", "b", "c", "d", "../outside", ""}) {
    Apply(folder_->Recheck(name, now_));
  }
  EXPECT_EQ(InForce(), "a=3 b=2 c=4 ");
  Apply(folder_->Recheck("b", now_ + 1s));
  EXPECT_EQ(InForce(), "a=3 c=4 ");
}

TEST_F(PeerFolderTest, PollsWithoutInotify) {
  {
    const NoDescriptors none;
    Open();
  }
  ASSERT_EQ(folder_->descriptor(), -1);
  Apply(folder_->ReadAll(now_));
  Write("a", Host(3));
  Write("c", Host(4));
  Run(2s);
  EXPECT_EQ(InForce(), "a=3 b=2 c=4 ");
}

TEST_F(PeerFolderTest, AWantOfDescriptorsCostsOnlyTheFilesThatChangedAndOnlyForNow) {
  Start();
  Write("a", "\n" + Host(3));
  {
    const NoDescriptors none;
    for (folder_->StartRescan(); folder_->rescanning();) Apply(folder_->Update(now_));
  }
  EXPECT_EQ(InForce(), "b=2 ");
  EXPECT_THAT(Problems(), ElementsAre(HasSubstr("cannot list"), HasSubstr("a.toml")));
  Run(2s);
  EXPECT_EQ(InForce(), "a=3 b=2 ");
  EXPECT_THAT(Problems(), IsEmpty());
  EXPECT_EQ(folder_->NextUpdate(), Time::max());
}

TEST_F(PeerFolderTest, CatchesUpAfterTheKernelDropsEvents) {
  size_t room = 0;
  std::ifstream("/proc/sys/fs/inotify/max_queued_events") >> room;
  if (room > 100'000) GTEST_SKIP() << "the queue is too long to fill";
  Start();
  for (size_t i = 0; i <= room; ++i) chmod(File(i % 2 == 0 ? "a" : "b").c_str(), 0644);
  Write("c", Host(3));
  Run();
  EXPECT_EQ(InForce(), "a=1 b=2 c=3 ");
}

TEST_F(PeerFolderTest, AFullFolderLeavesOutNewcomersAndIsRescannedInSlices) {
  for (size_t i = 3; i <= kMostPeers; ++i) Write("p" + std::to_string(i), Host(i));
  Start();
  Write("0", Host(0));
  EXPECT_EQ(Run(), 1);
  EXPECT_EQ(removals_, 0);
  EXPECT_THAT(Problems(), ElementsAre(AllOf(HasSubstr("0.toml"), HasSubstr("limit of 10000"))));
  fs::remove(File("p9"));
  folder_->StartRescan();
  EXPECT_GT(Run(), 50);
  EXPECT_TRUE(peers_.contains("0") && !peers_.contains("p9"));
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(PeerFolderTest, ANextFingerprintThatTakesOverIsTheSameHost) {
  Start();
  for (const std::string& text : {Next(7) + Host(1), Host(7) + Next(7), Host(7)}) {
    Write("a", text);
    Run();
  }
  EXPECT_EQ(InForce(), "a=7 b=2 ");
  EXPECT_EQ(removals_, 0);
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(PeerFolderTest, AFingerprintThatIsWithdrawnGoesWhateverElseIsWrong) {
  Start();
  // Broken, and then clashing with b.
  for (const std::string& text : {Host(1) + "x = 1", Host(7) + "x = 1", Host(1) + Next(8) + "x = 1",
                                  Host(1) + Next(2), Host(7) + Next(2), Host(1) + Next(kOwn)}) {
    Write("a", Host(1) + Next(7));
    Run();
    Write("a", Host(1) + Next(7) + "x = 1");
    Run();
    EXPECT_EQ(InForce(), "a=1 b=2 ");
    Write("a", text);
    Run();
    EXPECT_EQ(InForce(), "b=2 ") << text;
  }
}

class JoinedPeers : public PeerFolderTest {
 protected:
  JoinedPeers() { joined_ = PeerFolder::Joined::kFollowed; }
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
  EXPECT_THAT(Problems(),
              ElementsAre(HasSubstr("dir/peers/c.toml"), HasSubstr("state/peers/0.toml")));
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
}  // namespace pqkx::config
