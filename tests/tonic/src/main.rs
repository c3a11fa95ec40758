//! Calls each kind of method at a daemon's port with tonic, and prints "passed".
//!
//!   tonic-client http://HOST:PORT

use prost::Message;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{client::Grpc, codec::ProstCodec, transport::Endpoint, Code, Request, Streaming};

#[derive(Clone, PartialEq, Message)]
struct Info {
    #[prost(string, repeated, tag = "2")]
    schemes: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
struct Offer {
    #[prost(string, tag = "1")]
    scheme: String,
    #[prost(int32, tag = "2")]
    pattern: i32,
    #[prost(bytes = "vec", tag = "3")]
    noise: Vec<u8>,
}

/// A HandshakeRequest with an Offer, or a HandshakeResponse with an Answer: each is field 1.
type Step = Vec<u8>;

/// An NN Offer, whose public key has every coefficient 0.
fn offer(scheme: &str, bytes: usize) -> Step {
    let (scheme, noise) = (scheme.into(), vec![0; bytes]);
    Offer { scheme, pattern: 1, noise }.encode_to_vec()
}

async fn call(url: String) -> Result<(), Box<dyn std::error::Error>> {
    let path = PathAndQuery::from_static;
    let mut grpc = Grpc::new(Endpoint::from_shared(url)?.connect().await?);

    grpc.ready().await?;
    let method = path("/pqkx.v1.ExchangeService/GetInfo");
    let info: Info = grpc.unary(Request::new(()), method, ProstCodec::default()).await?.into_inner();
    assert!(info.schemes.contains(&"x-wing".to_string()));

    // More than the daemon's allowance for frames that carry no work would cover.
    for _ in 0..3000 {
        grpc.ready().await?;
        let method = path("/grpc.health.v1.Health/Check");
        let health = grpc.unary::<_, i32, _>(Request::new(()), method, ProstCodec::default());
        assert_eq!(health.await?.into_inner(), 1);
    }

    grpc.ready().await?;
    let method = path("/grpc.health.v1.Health/Watch");
    let watch = grpc.server_streaming::<_, i32, _>(Request::new(()), method, ProstCodec::default());
    assert_eq!(watch.await?.into_inner().message().await?, Some(1));

    grpc.ready().await?;
    let method = path("/pqkx.v1.ExchangeService/Handshake");
    let offers = tokio_stream::iter([offer("ml-kem-768", 1184), offer("100%", 0)]);
    let handshake = grpc.streaming(Request::new(offers), method, ProstCodec::default());
    let mut answers: Streaming<Step> = handshake.await?.into_inner();
    assert!(answers.message().await?.is_some_and(|answer| answer.len() > 1088));
    let refusal = answers.message().await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert!(refusal.message().contains("'100%'"));

    println!("passed");
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("usage: tonic-client http://HOST:PORT")?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(call(url))
}
