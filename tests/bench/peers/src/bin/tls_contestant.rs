//! A new mutual TLS 1.3 connection over loopback, in rustls with AWS-LC: X25519MLKEM768, and no
//! resumption. As in a pqkx handshake, the time ends when the client knows that the server has
//! accepted her. The client is driven as tests/bench/handshake/contest.h says.
//!
//!   tls_contestant CA.pem CERTIFICATE.pem KEY.pem            the server; prints its address
//!   tls_contestant CA.pem CERTIFICATE.pem KEY.pem ADDRESS    the client

use std::io::{stdin, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::client::Resumption;
use rustls::crypto::{aws_lc_rs, CryptoProvider};
use rustls::pki_types::{pem::PemObject, CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, Stream,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn serve(config: Arc<ServerConfig>) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("listening on {}", listener.local_addr()?);
    loop {
        let (mut socket, _) = listener.accept()?;
        socket.set_nodelay(true)?;
        let mut tls = ServerConnection::new(config.clone())?;
        tls.complete_io(&mut socket)?;
        Stream::new(&mut tls, &mut socket).write_all(b"!")?;
    }
}

fn connect(config: &Arc<ClientConfig>, address: SocketAddr) -> Result<Duration> {
    let start = Instant::now();
    let mut socket = TcpStream::connect(address)?;
    socket.set_nodelay(true)?;
    let mut tls = ClientConnection::new(config.clone(), "host".try_into()?)?;
    Stream::new(&mut tls, &mut socket).read_exact(&mut [0])?;
    Ok(start.elapsed())
}

fn compete(config: Arc<ClientConfig>, address: SocketAddr) -> Result<()> {
    for line in stdin().lines() {
        let count: usize = line?.trim_start_matches("tls ").parse()?;
        let turns = (0..count).map(|_| connect(&config, address));
        let mut turns = turns.collect::<Result<Vec<_>>>()?;
        turns.sort();
        println!("{}", turns[count / 2].as_secs_f64() * 1e6);
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [ca, certificate, key, address @ ..] = &arguments[..] else {
        return Err("usage: tls_contestant CA.pem CERTIFICATE.pem KEY.pem [ADDRESS]".into());
    };
    let provider = Arc::new(CryptoProvider {
        kx_groups: vec![aws_lc_rs::kx_group::X25519MLKEM768],
        ..aws_lc_rs::default_provider()
    });
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(ca)?)?;
    let chain = vec![CertificateDer::from_pem_file(certificate)?];
    let key = PrivateKeyDer::from_pem_file(key)?;

    if let [address] = address {
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        config.resumption = Resumption::disabled();
        return compete(config.into(), address.parse()?);
    }
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier.build()?)
        .with_single_cert(chain, key)?;
    config.send_tls13_tickets = 0;
    serve(config.into())
}
