//! What stands outside the cluster: an ingress controller, a browser and plain HTTP.

use crate::{cluster, run};
use sparktenant_tests::*;
use std::{
    io::{Read, Write},
    net::TcpStream,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::Once,
    time::Duration,
};

/// A program that ends, with its children, when this is dropped.
pub struct Background(Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).spawn().expect("starting a program"))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let killed = Command::new("bash").args(["-c", &format!("kill -KILL -- -{}", self.0.id())]).status();
        assert!(killed.is_ok() && self.0.wait().is_ok());
    }
}

/// Real Traefik for one namespace, on this port of loopback. It needs all of its kinds to be there, but not their schemas.
pub fn traefik(namespace: &str, port: u16, with_gateways: bool) -> Background {
    static KINDS: Once = Once::new();
    KINDS.call_once(|| {
        let kinds = "IngressRoute IngressRouteTCP IngressRouteUDP Middleware MiddlewareTCP ServersTransport ServersTransportTCP TLSOption TLSStore TraefikService";
        kinds.split(' ').for_each(|kind| cluster().install_stand_in("traefik.io/v1alpha1", kind));
    });
    let providers =
        ["kubernetesingress", "kubernetescrd"].into_iter().chain(with_gateways.then_some("kubernetesgateway"));
    let mut command = Command::new("traefik");
    command
        .env("PATH", tools("traefik"))
        .args(["--global.checknewversion=false", &format!("--entrypoints.web.address=127.0.0.1:{port}")]);
    Background::start(command.args(providers.map(|provider| format!("--providers.{provider}.namespaces={namespace}"))))
}

/// The whole response, unchunked, to a GET of an http URI, or the error. A host under `localhost` is loopback, as for a browser.
pub fn get(uri: &str) -> String {
    let rest = uri.strip_prefix("http://").expect("an http URI");
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let address =
        authority.split_once(".localhost").map_or_else(|| authority.to_owned(), |(_, port)| format!("127.0.0.1{port}"));
    let response = TcpStream::connect(address).and_then(|mut stream| {
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        write!(stream, "GET /{path} HTTP/1.0\r\nHost: {authority}\r\n\r\n")?;
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
    });
    response.unwrap_or_else(|error| error.to_string())
}

/// Waits until the response has `words` in it, and returns it.
#[track_caller]
pub fn wait_for_page(uri: &str, words: &str) -> String {
    until(&format!("{uri} to say {words}"), || get(uri), |page| page.contains(words))
}

/// The page as headless Chromium has it once its scripts have run. A picture of it goes to `target/<name>.png`.
pub fn browse(uri: &str, name: &str) -> String {
    let profile = tempfile::tempdir().expect("making a folder");
    let mut chromium = Command::new("chromium");
    // The cluster is entered as root, for whom Chromium's sandbox does not start.
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--virtual-time-budget=20000",
        "--window-size=1500,900",
    ]);
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    run(chromium
        .arg(format!("--screenshot={}", repository().join(format!("target/{name}.png")).display()))
        .args(["--dump-dom", uri]))
}
