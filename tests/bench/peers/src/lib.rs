//! Other implementations' exchanges, for tests/bench/compare. Like ours, each draws its own
//! randomness, and passes the public key and the ciphertext through bytes.

use std::ffi::{c_char, CStr};

use aws_lc_rs::agreement::{agree, PrivateKey, UnparsedPublicKey, X25519};
use aws_lc_rs::kem::{self, Algorithm, DecapsulationKey, EncapsulationKey};

/// True if both sides reached the same secret.
type Exchange = extern "C" fn() -> bool;

fn aws_lc(algorithm: &'static Algorithm) -> bool {
    let alice = DecapsulationKey::generate(algorithm).unwrap();
    let sent = alice.encapsulation_key().unwrap().key_bytes().unwrap();
    let bob = EncapsulationKey::new(algorithm, sent.as_ref()).unwrap();
    let (ciphertext, secret) = bob.encapsulate().unwrap();
    alice.decapsulate(ciphertext.as_ref().into()).unwrap().as_ref() == secret.as_ref()
}

/// Two keys and two agreements, as in our KEM.
fn aws_lc_x25519() -> bool {
    let [alice, bob] = [(); 2].map(|()| PrivateKey::generate(&X25519).unwrap());
    let secret = |own: &PrivateKey, peer: &PrivateKey| {
        let sent = UnparsedPublicKey::new(&X25519, peer.compute_public_key().unwrap());
        agree(own, sent, (), |secret| Ok(<[u8; 32]>::try_from(secret).unwrap())).unwrap()
    };
    secret(&bob, &alice) == secret(&alice, &bob)
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).unwrap();
    bytes
}

macro_rules! libcrux {
    ($set:ident) => {{
        use libcrux_ml_kem::$set::*;
        let alice = generate_key_pair(random());
        let (ciphertext, secret) = encapsulate(alice.public_key(), random());
        validate_public_key(alice.public_key())
            && decapsulate(alice.private_key(), &ciphertext) == secret
    }};
}

/// The crates' keys and ciphertexts are the bytes themselves.
macro_rules! pqclean {
    ($($set:ident)::+) => {{
        use $($set)::+::*;
        let (public_key, secret_key) = keypair();
        let (secret, ciphertext) = encapsulate(&public_key);
        decapsulate(&ciphertext, &secret_key) == secret
    }};
}

macro_rules! peers {
    ($($name:literal => $body:expr,)*) => {
        /// The exchange called `library/scheme`, or null.
        ///
        /// # Safety
        /// `name` is a C string.
        #[no_mangle]
        pub unsafe extern "C" fn find_peer(name: *const c_char) -> Option<Exchange> {
            match CStr::from_ptr(name).to_str().ok()? {
                $($name => {
                    extern "C" fn exchange() -> bool { $body }
                    Some(exchange)
                })*
                _ => None,
            }
        }
    };
}

peers! {
    "aws-lc/ml-kem-512" => aws_lc(&kem::ML_KEM_512),
    "aws-lc/ml-kem-768" => aws_lc(&kem::ML_KEM_768),
    "aws-lc/ml-kem-1024" => aws_lc(&kem::ML_KEM_1024),
    "aws-lc/x25519" => aws_lc_x25519(),
    "aws-lc/ml-kem-768+x25519" => aws_lc(&kem::ML_KEM_768) && aws_lc_x25519(),
    "libcrux/ml-kem-512" => libcrux!(mlkem512),
    "libcrux/ml-kem-768" => libcrux!(mlkem768),
    "libcrux/ml-kem-1024" => libcrux!(mlkem1024),
    "pqclean-avx2/kyber-512" => pqclean!(pqcrypto_kyber::kyber512),
    "pqclean-avx2/kyber-768" => pqclean!(pqcrypto_kyber::kyber768),
    "pqclean-avx2/kyber-1024" => pqclean!(pqcrypto_kyber::kyber1024),
    "pqclean-avx2/lightsaber" => pqclean!(pqcrypto_saber::lightsaber),
    "pqclean-avx2/saber" => pqclean!(pqcrypto_saber::saber),
    "pqclean-avx2/firesaber" => pqclean!(pqcrypto_saber::firesaber),
    "pqclean-avx2/ntru-hps-2048-509" => pqclean!(pqcrypto_ntru::ntruhps2048509),
    "pqclean-avx2/ntru-hps-2048-677" => pqclean!(pqcrypto_ntru::ntruhps2048677),
    "pqclean-avx2/ntru-hps-4096-821" => pqclean!(pqcrypto_ntru::ntruhps4096821),
    "pqclean-avx2/ntru-hrss-701" => pqclean!(pqcrypto_ntru::ntruhrss701),
    "pqclean-c/newhope-512-cpa" => pqclean!(pqcrypto_newhope::newhope512cpa),
    "pqclean-c/newhope-1024-cpa" => pqclean!(pqcrypto_newhope::newhope1024cpa),
    "pqclean-c/newhope-512-cca" => pqclean!(pqcrypto_newhope::newhope512cca),
    "pqclean-c/newhope-1024-cca" => pqclean!(pqcrypto_newhope::newhope1024cca),
}
