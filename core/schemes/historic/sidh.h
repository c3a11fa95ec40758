// The two steps of supersingular-isogeny Diffie-Hellman, with the parameters of SIKEp751.
#pragma once

#include "hash/sponge.h"
#include "schemes/describe.h"
#include "schemes/historic/sike_isogeny.h"

namespace pqkx::PQKX_BACKEND::historic::sike {

// The bases on y^2 = x^3 + 6x^2 + x, from section 1.6: each x's real part, then its imaginary one.
using Generators = std::array<const char*, 6>;
inline constexpr Generators kTwoTorsion = {
    "4514F8CC94B140F24874F8B87281FA6004CA5B3637C68AC0C0BDB29838051F3"
    "85FBBCC300BBB24BFBBF6710D7DC8B29ACB81E429BD1BD5629AD0ECAD7C9062"
    "2F6BB801D0337EE6BC78A7F12FDCB09DECFAE8BFD643C89C3BAC1D87F8B6FA",
    "158ABF500B5914B3A96CED5FDB37D6DD925F2D6E4F7FEA3CC16E10857540777"
    "37EA6F8CC74938D971DA289DCF2435BCAC1897D2627693F9BB167DC01BE34AC"
    "494C60B8A0F65A28D7A31EA0D54640653A8099CE5A84E4F0168D818AF02041",
    "1723D2BFA01A78BF4E39E3A333F8A7E0B415A17F208D3419E7591D59D8ABDB7"
    "EE6D2B2DFCB21AC29A40F837983C0F057FD041AD93237704F1597D87F074F68"
    "2961A38B5489D1019924F8A0EF5E4F1B2E64A7BA536E219F5090F76276290E",
    "2569D7EAFB6C60B244EF49E05B5E23F73C4F44169A7E02405E90CEB680CB075"
    "6054AC0E3DCE95E2950334262CC973235C2F87D89500BCD465B078BD0DEBDF3"
    "22A2F86AEDFDCFEE65C09377EFBA0C5384DD837BEDB710209FBC8DDB8C35C7",
    "6066E07F3C0D964E8BC963519FAC8397DF477AEA9A067F3BE343BC53C883AF2"
    "9CCF008E5A30719A29357A8C33EB3600CD078AF1C40ED5792763A4D213EBDE4"
    "4CC623195C387E0201E7231C529A15AF5AB743EE9E7C9C37AF3051167525BB",
    "50E30C2C06494249BC4A144EB5F31212BD05A2AF0CB3064C322FC3604FC5F5F"
    "E3A08FB3A02B05A48557E15C992254FFC8910B72B8E1328B4893CDCFBFC0038"
    "78881CE390D909E39F83C5006E0AE979587775443483D13C65B107FADA5165",
};
inline constexpr Generators kThreeTorsion = {
    "605D4697A245C394B98024A5554746DC12FF56D0C6F15D2F48123B6D9C498EE"
    "E98E8F7CD6E216E2F1FF7CE0C969CCA29CAA2FAA57174EF985AC0A504260018"
    "760E9FDF67467E20C13982FF5B49B8BEAB05F6023AF873F827400E453432FE",
    "0",
    "5BF9544781803CBD7E0EA8B96D934C5CBCA970F9CC327A0A7E4DAD931EC29BA"
    "A8A854B8A9FDE5409AF96C5426FA375D99C68E9AE714172D7F04502D45307FA"
    "4839F39A28338BBAFD54A461A535408367D5132E6AA0D3DA6973360F8CD0F1",
    "0",
    "55E5124A05D4809585F67FE9EA1F02A06CD411F38588BB631BF789C3F98D1C3"
    "325843BB53D9B011D8BD1F682C0E4D8A5E723364364E40DAD1B7A476716AC7D"
    "1BA705CCDD680BFD4FE4739CC21A9A59ED544B82566BF633E8950186A79FE3",
    "5AC57EAFD6CC7569E8B53A148721953262C5B404C143380ADCC184B6C21F0CA"
    "FE095B7E9C79CA88791F9A72F1B2F3121829B2622515B694A16875ED637F421"
    "B539E66F2FEF1CE8DCEFC8AEA608055E9C44077266AB64611BF851BA06C821",
};

inline Basis FromGenerators(const Generators& hex) {
  const auto parse = [](const char* digits) {
    Natural x{};
    for (size_t i = 0, size = std::strlen(digits); i < size; ++i) {
      const char digit = digits[size - 1 - i];
      const Limb value = digit <= '9' ? digit - '0' : digit - 'A' + 10;
      x[4 * i / kLimbBits] |= value << (4 * i % kLimbBits);
    }
    return ToFp(x);
  };
  Basis basis;
  for (size_t i = 0; i < 3; ++i) basis[i] = {parse(hex[2 * i]), parse(hex[2 * i + 1])};
  return basis;
}

// The image of the other side's basis under one's own secret isogeny.
template <typename Isogeny>
Basis PublicBasis(ByteView k) {
  constexpr bool kOfTwos = std::is_same_v<Isogeny, FourIsogeny>;
  const Basis other = FromGenerators(kOfTwos ? kThreeTorsion : kTwoTorsion);
  const Fp2 one = Fp2::Whole(1);
  Point points[] = {{other[0], one}, {other[1], one}, {other[2], one}};
  Walk<Isogeny>(FromGenerators(kOfTwos ? kTwoTorsion : kThreeTorsion), k, points);
  return {points[0].x / points[0].z, points[1].x / points[1].z, points[2].x / points[2].z};
}

// The hash of the shared curve's j-invariant.
template <typename Isogeny>
Buffer<32> SharedSecret(const Basis& received, ByteView k) {
  Buffer<Fp2::kBytes> j;
  Walk<Isogeny>(received, k).JInvariant().Encode(j.data());
  return Hash<32>(kShake256, j);
}

// The 48 bytes of a scalar for ThreeIsogeny hold 378 bits. Those for FourIsogeny are 47.
inline constexpr uint8_t kLastByteOfThrees = 3;
inline constexpr Refusal kScalarTooLarge = "its scalar is too large";

}  // namespace pqkx::PQKX_BACKEND::historic::sike
