//! `[server]`

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use runbell_engine::Policy;

use super::read::{Complaint, Node, Table, values};

pub struct Server {
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    /// None where the user has no cache folder.
    pub cache_dir: Option<PathBuf>,
    /// Without a trailing slash.
    pub external_url: Option<String>,
    pub timezone: TimeZone,
    pub retention: Duration,
}

impl Server {
    pub const USUAL_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8470);
}

/// `listen` and `data_dir`.
pub(super) fn whereabouts(table: &mut Table<'_>) -> (SocketAddr, PathBuf) {
    let listen = table.read("listen", address).unwrap_or(Server::USUAL_ADDRESS);
    (listen, table.read("data_dir", Node::path).unwrap_or_else(|| table.folder().join("data")))
}

pub(super) fn read(mut table: Table<'_>) -> Server {
    let (listen, data_dir) = whereabouts(&mut table);
    let server = Server {
        listen,
        data_dir,
        cache_dir: table.read("cache_dir", Node::path).or_else(|| Some(dirs::cache_dir()?.join("runbell"))),
        external_url: table.read("external_url", external_url),
        retention: table.read("retention", values::positive_duration).unwrap_or(Policy::USUAL_RETENTION),
        timezone: table.read("timezone", values::zone).unwrap_or(TimeZone::UTC),
    };
    table.finish();
    server
}

fn address(node: &Node<'_>) -> Option<SocketAddr> {
    let hint =
        "write an address and a port: \"127.0.0.1:8470\" for this machine only, \"0.0.0.0:8470\" for the network";
    let complaint = || Complaint::new(format!("cannot be {}", node.quoted()), hint);
    node.parse(|text| {
        text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6)).ok_or_else(complaint)
    })
}

fn external_url(node: &Node<'_>) -> Option<String> {
    node.parse(|text| {
        let is_plain = |url: &url::Url| {
            matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.password().is_none()
        };
        let url = url::Url::parse(text).ok().filter(is_plain);
        let url =
            url.ok_or_else(|| Complaint::new("is not a plain web address", "write it like https://bell.example.test"))?;
        Ok::<_, Complaint>(url.as_str().trim_end_matches('/').to_owned())
    })
}
