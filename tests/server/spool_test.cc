// The real store, on real files.
#include "server/store/spool.h"

#include <gtest/gtest.h>

#include <fstream>
#include <numeric>
#include <random>
#include <unordered_set>

#include "common/net/reactor.h"

namespace pqkx::server {
namespace {

using namespace std::chrono_literals;

class SpoolTest : public testing::Test, Monitor {
 protected:
  inline static const KeyStore::Quota kQuota{10'000, 65'536};

  SpoolTest() { Restart(); }
  ~SpoolTest() override {
    spool_.reset();
    std::filesystem::remove_all(folder_);
  }

  void Restart(StateFolder* state = nullptr) {
    spool_.emplace(loop_, static_cast<Monitor&>(*this), folder_, state, /*wanted=*/true);
  }
  LocalStore& store() { return spool_->store(); }

  void Settle() {
    std::optional<Status> drained;
    store().Drain([&](const Status& status) { drained = status; });
    while (!drained) loop_.RunOne();
    drained->value();
  }

  static TreeRoot Root(uint32_t seed) {
    std::mt19937 chance(seed);
    TreeRoot root;
    std::ranges::generate(root.rotation.bytes, std::ref(chance));
    std::ranges::generate(root.secret.Expose(), std::ref(chance));
    return root;
  }

  void Change(const std::string& peer, TreeChange change) {
    store().ChangeTrees(PeerIdOf(peer), std::move(change), kQuota,
                        [](const Status& done) { done.value(); });
  }

  void Claim(const std::string& peer, const KeyId& id) {
    store().Take(PeerIdOf(peer), {{id}, "job"}, [](auto keys) { keys.value(); });
  }

  std::string Files() const {
    std::ostringstream all;
    for (const auto& file : std::filesystem::directory_iterator(folder_)) {
      if (file.file_size() > 0) all << std::ifstream(file.path()).rdbuf();
    }
    return all.str();
  }

  net::Reactor loop_;
  // /tmp may be in memory.
  const std::filesystem::path folder_ = mkdtemp(std::string("/var/tmp/pqkx-XXXXXX").data());
  StateFolder state_{{.dir = folder_}, /*is_replica=*/false};
  std::optional<Spool> spool_;

 private:
  void CountHandshake(Side, const Kem&, int, std::optional<async::Duration>) override {}
  void CountRefusal(Reason /*reason*/) override {}
  void SetOpenStreams(size_t /*count*/) override {}
  bool Logs(Level /*level*/) const override { return true; }
  void Write(Level /*level*/, const std::string& line) override { ADD_FAILURE() << line; }
};

// Each quarter of every node from which one of these leaves derives, so that a torn one shows too.
std::unordered_set<uint64_t> PiecesAbove(TreeRoot root, const std::vector<uint32_t>& leaves) {
  std::unordered_set<uint64_t> pieces;
  const std::function<void(KeyTree)> walk = [&](KeyTree tree) {
    const KeyTree::Span span = tree.SubtreeOf(tree.first()).value();
    const auto lowest = std::ranges::lower_bound(leaves, span.first);
    if (lowest == leaves.end() || *lowest >= span.end()) return;
    tree.Expose(span.first, span.end(), [&](KeyTree::Span /*span*/, ByteView top) {
      std::array<uint64_t, 4> quarters{};
      std::memcpy(quarters.data(), top.data(), top.size());
      pieces.insert(quarters.begin(), quarters.end());
    });
    if (span.height == 0) return;
    walk(tree.SplitBefore((span.first + span.end()) / 2));
    walk(std::move(tree));
  };
  walk(KeyTree(std::move(root)));
  return pieces;
}

size_t CountPieces(const std::string& files, const std::unordered_set<uint64_t>& pieces) {
  size_t found = 0;
  for (size_t at = 0; at + 8 <= files.size(); ++at) {
    uint64_t piece = 0;
    std::memcpy(&piece, &files[at], 8);
    if (piece != 0) found += pieces.count(piece);
  }
  return found;
}

TEST_F(SpoolTest, ItsFilesHoldNoNodeFromWhichASpentOrMadeKeyDerives) {
  store().Know({.name = "pi"});
  Change("pi", {.plant = NewTree{Root(2), 1h},
                .use = NameOfTree(Root(2).rotation),
                .hold = NewTree{Root(1), 1h}});
  Settle();
  ASSERT_GE(CountPieces(Files(), PiecesAbove(Root(1), {0})), 4U);
  ASSERT_GE(CountPieces(Files(), PiecesAbove(Root(2), {0})), 4U);

  KeyTree maker(Root(1));
  std::vector<KeyId> ids(6000);
  for (KeyId& id : ids) id = maker.Make("job", 32)->id;
  std::ranges::shuffle(ids, std::mt19937(1));  // NOLINT(*-random-generator-seed)
  std::vector<uint32_t> spent;
  for (const KeyId& id : std::span(ids).first(4000)) {
    Claim("pi", id);
    spent.push_back(KeyTree::IndexOf(id));
    if (spent.size() % 100 == 0) Settle();
  }
  std::ranges::sort(spent);
  store().Reserve(PeerIdOf("pi"), NameOfTree(Root(2).rotation), 256, [](auto got) { got.value(); });
  Settle();

  Restart();
  const std::string files = Files();
  EXPECT_EQ(CountPieces(files, PiecesAbove(Root(1), spent)), 0U);
  EXPECT_EQ(CountPieces(files, PiecesAbove(Root(2), {0, 100, 255})), 0U);
  Restart();  // Closing the files has dropped its lock on them.
  for (const KeyId& id : std::span(ids).subspan(4000)) Claim("pi", id);
  Settle();
}

TEST_F(SpoolTest, OnlyAReplicaKeepsWhatItHasBegunToHandOver) {
  for (const std::string peer : {"leaving", "staying"}) {
    store().Know({.name = peer});
    Change(peer, {.hold = NewTree{Root(peer.front()), 1h}});
  }
  store().BeginHandover(PeerIdOf("leaving"), [](const Status& noted) { noted.value(); });
  Settle();
  Restart();
  EXPECT_TRUE(store().Holds(PeerIdOf("leaving")));
  Restart(&state_);
  EXPECT_FALSE(store().Holds(PeerIdOf("leaving")));
  EXPECT_TRUE(store().Holds(PeerIdOf("staying")));
}

// Each has had a key claimed from the tree that it makes keys from, which leaves the most nodes.
TEST_F(SpoolTest, TenThousandPeersWithInstantKeysTakeLessThanSixteenMib) {
  constexpr uint32_t kPeers = 10'000;
  for (uint32_t number = 0; number < kPeers; ++number) {
    const std::string peer = "sensor-" + std::to_string(number);
    store().Know({.name = peer});
    Change(peer,
           {.plant = NewTree{Root(kPeers + number), 168h}, .hold = NewTree{Root(number), 168h}});
    Claim(peer, KeyTree(Root(number)).Make("job", 32)->id);
    if (number % 100 == 0) Settle();
  }
  Settle();
  spool_.reset();
  const size_t size = Files().size();
  RecordProperty("bytes", std::to_string(size));
  EXPECT_LT(size, 16U << 20);
}

TEST_F(SpoolTest, ATreeThatIsGivenUpLeavesItsRoomToTheNext) {
  constexpr uint32_t kPeers = 200;
  std::vector<uintmax_t> sizes;
  for (uint32_t round = 1; round <= 2; ++round) {
    for (uint32_t number = 0; number < kPeers; ++number) {
      const std::string peer = "sensor-" + std::to_string(number);
      const TreeName name = NameOfTree(Root(round).rotation);
      store().Know({.name = peer});
      Change(peer, {.plant = NewTree{Root(round), 168h},
                    .use = name,
                    .give_up = {{NameOfTree(Root(round - 1).rotation)}}});
      store().Reserve(PeerIdOf(peer), name, 256, [](auto got) { got.value(); });
    }
    Settle();
    Restart();
    sizes.push_back(std::filesystem::file_size(folder_ / "keys.db"));
  }
  EXPECT_LT(sizes[1], sizes[0] * 5 / 4);
}

}  // namespace
}  // namespace pqkx::server
