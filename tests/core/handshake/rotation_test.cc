#include "pqkx/rotation.h"

#include "core/handshake/fixtures.h"

namespace pqkx::test {
namespace {

using namespace std::chrono_literals;

class Rotating : public testing::Test {
 protected:
  static constexpr Rotation::Time kStart{1h};
  const Error refused_{Reason::kAborted, "refused"};
  Rotation low_{Fingerprint{{1}}, Fingerprint{{2}}, kStart};
  Rotation high_{Fingerprint{{2}}, Fingerprint{{1}}, kStart};
};

TEST_F(Rotating, StartsAtOnceAndThenAtEachInterval) {
  EXPECT_EQ(low_.NextWake(), Rotation::kNever);
  EXPECT_EQ(low_.role(), Role::kNone);
  low_.SetInterval(120s, kStart);
  const KeyRequest request = low_.Start(kStart).value();
  EXPECT_TRUE(request.rotation && request.Check());
  EXPECT_EQ(request.lifetime(), 180s);
  EXPECT_FALSE(low_.Start(kStart));

  EXPECT_TRUE(low_.Finish(NumberedSecret(1), true, kStart + 1s));
  EXPECT_EQ(low_.role(), Role::kInitiator);
  low_.SetInterval(120s, kStart + 2s);  // A reload that changes nothing.
  EXPECT_EQ(low_.NextWake(), kStart + 120s);
  EXPECT_FALSE(low_.Start(kStart + 119s));
  EXPECT_TRUE(low_.Start(kStart + 120s));
}

TEST_F(Rotating, BacksOffFromHalfASecondToFiveAndKeepsTheOldKeyUntilItExpires) {
  low_.SetInterval(120s, kStart);
  ASSERT_TRUE(low_.Start(kStart) && low_.Finish(NumberedSecret(1), true, kStart));
  Rotation::Time now = kStart + 120s;
  for (const auto wait : {500ms, 1000ms, 2000ms, 4000ms, 5000ms, 5000ms}) {
    ASSERT_TRUE(low_.Start(now));
    EXPECT_FALSE(low_.Finish(Error(Reason::kUnavailable, "down"), false, now));
    EXPECT_EQ(low_.NextWake(), now += wait);
  }
  EXPECT_EQ(low_.last_error(), "down");
  EXPECT_FALSE(low_.Expire(kStart + 179s));
  EXPECT_TRUE(low_.Expire(kStart + 180s));
  EXPECT_FALSE(low_.in_force());
}

TEST_F(Rotating, ADelayedConfirmCannotBringAnOldKeyBackEvenAfterExpiry) {
  ASSERT_TRUE(low_.Accept(NumberedSecret(2), 60s, kStart + 2s, kStart + 3s));
  EXPECT_EQ(low_.role(), Role::kResponder);
  EXPECT_THAT(low_.Accept(NumberedSecret(1), 60s, kStart + 1s, kStart + 4s),
              FailsWith(Reason::kAborted, "newer"));
  EXPECT_EQ(low_.in_force()->secret.id(), NumberedSecret(2).id());
  ASSERT_TRUE(low_.Expire(kStart + 63s));
  EXPECT_FALSE(low_.Accept(NumberedSecret(1), 60s, kStart + 1s, kStart + 64s));
  EXPECT_EQ(low_.role(), Role::kResponder);
}

TEST_F(Rotating, TheHigherFingerprintFollowsAndAsksAgainAfterExpiry) {
  low_.SetInterval(120s, kStart);
  high_.SetInterval(10s, kStart);
  EXPECT_THAT(low_.Accept(NumberedSecret(1), 70s, kStart + 1s, kStart + 1s),
              FailsWith(Reason::kAborted, "lower fingerprint"));

  ASSERT_TRUE(high_.Start(kStart));
  ASSERT_TRUE(high_.Accept(NumberedSecret(2), 180s, kStart + 1s, kStart + 1s));
  EXPECT_FALSE(high_.Finish(refused_, true, kStart + 2s));
  EXPECT_EQ(high_.role(), Role::kFollower);
  EXPECT_EQ(high_.last_error(), "");
  EXPECT_EQ(high_.NextWake(), kStart + 181s);

  ASSERT_TRUE(high_.Expire(kStart + 181s) && high_.Start(kStart + 181s));
  EXPECT_TRUE(high_.Finish(NumberedSecret(3), true, kStart + 182s));
  EXPECT_EQ(high_.role(), Role::kInitiator);
}

TEST_F(Rotating, AFollowerWithoutAKeySaysWhy) {
  high_.SetInterval(120s, kStart);
  ASSERT_TRUE(high_.Start(kStart));
  EXPECT_FALSE(high_.Finish(refused_, true, kStart));
  EXPECT_EQ(high_.role(), Role::kFollower);
  EXPECT_EQ(high_.last_error(), "refused");
}

TEST_F(Rotating, AHandshakeThatThisHostCalledOffIsNoError) {
  low_.SetInterval(120s, kStart);
  ASSERT_TRUE(low_.Start(kStart));
  EXPECT_FALSE(low_.Finish(Error(Reason::kCancelled, "a new endpoint"), false, kStart));
  EXPECT_EQ(low_.last_error(), "");

  ASSERT_TRUE(low_.Start(kStart + 1s));
  low_.SetInterval(std::nullopt, kStart + 1s);
  EXPECT_FALSE(low_.Finish(Error(Reason::kUnavailable, "down"), false, kStart + 2s));
  EXPECT_EQ(low_.last_error(), "");
}

}  // namespace
}  // namespace pqkx::test
