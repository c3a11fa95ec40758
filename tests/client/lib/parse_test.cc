#include "common/rpc/parse.h"

#include <random>

#include "core/handshake/fixtures.h"
#include "pqkx/v1/exchange.pb.h"

namespace pqkx::test {
namespace {

TEST(Parse, EveryWireTypeOfProto3IsSkippedWhenItsFieldIsUnknown) {
  const Bytes bytes = FromHex("78ff017901020304050607087a0201027d010203040a030a0178").value();
  v1::HandshakeRequest request;
  ASSERT_TRUE(rpc::Parse(bytes, request));
  EXPECT_EQ(request.offer().scheme(), "x");
}

TEST(Parse, AFailureLeavesTheMessageEmpty) {
  // After a good Offer: a cut varint, cut fixed fields, a false length, a group, the tag 0, and a
  // scheme that is not UTF-8.
  for (const std::string tail : {"78ff", "7901", "7d01", "7a05", "7b7c", "0000", "0a030a01ff"}) {
    v1::HandshakeRequest request;
    EXPECT_THAT(rpc::Parse(FromHex("0a030a0178" + tail).value(), request),
                FailsWith(Reason::kInvalidArgument, "not a pqkx.v1.HandshakeRequest"));
    EXPECT_EQ(request.ByteSizeLong(), 0U) << tail;
  }
}

TEST(Parse, DamageIsJudgedAsProtobufJudgesIt) {
  const Bytes good = FromHex("78ff010a0d0a017810011a060102030405067d01020304").value();
  std::mt19937 dice(1);  // NOLINT(bugprone-random-generator-seed)
  int accepted = 0;
  constexpr int kTrials = 20'000;
  for (int trial = 0; trial < kTrials; ++trial) {
    Bytes bytes(good.begin(), good.end() - static_cast<int>(dice() % 6));
    // Bytes that could start a group, which only protobuf accepts, or be bad UTF-8 are left out.
    const uint8_t byte = dice() % 128;
    if (byte % 8 != 3) bytes[dice() % bytes.size()] = byte;
    v1::HandshakeRequest ours;
    v1::HandshakeRequest theirs;
    const bool parsed = static_cast<bool>(rpc::Parse(bytes, ours));
    ASSERT_EQ(parsed, theirs.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
        << ToHex(bytes);
    accepted += parsed ? 1 : 0;
  }
  EXPECT_GT(accepted, kTrials / 20);
  EXPECT_LT(accepted, kTrials / 2);
}

}  // namespace
}  // namespace pqkx::test
