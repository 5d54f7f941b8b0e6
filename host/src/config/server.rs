//! `[server]`

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::tz::TimeZone;
use runbell_engine::Policy;
use runbell_store::postgres_link::Link;

use super::Files;
use super::read::{Complaint, Node, Problems, Table, Variables, values};
use crate::text::web_address;

/// Longer than the minute for which proxies commonly keep an idle connection, so that they are the ones to close it.
const USUAL_CLIENT_TIMEOUT: Duration = Duration::from_secs(75);
const NODE_NAME_CHARS: usize = 200;

pub struct Server {
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    /// None is sled, in `data_dir`.
    pub store: Option<Link>,
    node: Option<String>,
    /// None where the user has no cache folder.
    pub cache_dir: Option<PathBuf>,
    /// Without a trailing slash.
    pub external_url: Option<String>,
    pub timezone: TimeZone,
    pub retention: Duration,
    pub client_timeout: Duration,
}

impl Server {
    pub const USUAL_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8470);

    /// This section alone, so it loads no plugin and needs no other secret.
    pub fn load(path: &Path) -> Result<Self, Problems> {
        let files = Files::read(path, &Variables::new())?;
        let server = read(files.sections(Vec::new()).single("server"));
        files.check().map(|()| server)
    }

    pub fn usual_cache_dir() -> Option<PathBuf> {
        Some(dirs::cache_dir()?.join("runbell"))
    }

    /// Where the store is, without any secret.
    pub fn store_place(&self) -> String {
        self.store.as_ref().map_or_else(|| self.data_dir.display().to_string(), Link::to_string)
    }

    pub fn node_name(&self) -> String {
        self.node.clone().unwrap_or_else(|| match self.store {
            Some(_) => runbell_store::Node::usual_name(self.listen.port()),
            None => "Runbell".into(),
        })
    }

    /// The keys that differ in `newer`, of those that a reload cannot change.
    pub fn needs_restart(&self, newer: &Self) -> Vec<&'static str> {
        let fixed = [
            ("listen", self.listen != newer.listen),
            ("data_dir", self.data_dir != newer.data_dir),
            ("store", self.store != newer.store),
            ("node", self.node != newer.node),
            ("client_timeout", self.client_timeout != newer.client_timeout),
        ];
        fixed.into_iter().filter_map(|(key, changed)| changed.then_some(key)).collect()
    }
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
        store: table.read("store", store),
        node: table.read("node", node_name),
        cache_dir: table.read("cache_dir", Node::path).or_else(Server::usual_cache_dir),
        external_url: table.read("external_url", external_url),
        retention: table.read("retention", values::positive_duration).unwrap_or(Policy::USUAL_RETENTION),
        client_timeout: table.read("client_timeout", values::positive_duration).unwrap_or(USUAL_CLIENT_TIMEOUT),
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

fn store(node: &Node<'_>) -> Option<Link> {
    let hint = "write it like postgres://USER:PASSWORD@HOST/DATABASE, or leave it out to keep the store in `data_dir`";
    node.parse(|text| {
        Link::parse(text, node.folder()).map_err(|fault| Complaint::new(format!("cannot be used: {fault}"), hint))
    })
}

fn node_name(node: &Node<'_>) -> Option<String> {
    let name = values::name(node)?;
    if name.contains(char::is_control) {
        node.complain("must be one line of text");
    }
    values::at_most(node, name.chars().count(), NODE_NAME_CHARS, "shorten it").map(|()| name)
}

fn external_url(node: &Node<'_>) -> Option<String> {
    node.parse(|text| {
        let url = web_address(text).filter(|url| url.query().is_none() && url.password().is_none());
        let url =
            url.ok_or_else(|| Complaint::new("is not a plain web address", "write it like https://bell.example.test"))?;
        Ok::<_, Complaint>(url.as_str().trim_end_matches('/').to_owned())
    })
}
