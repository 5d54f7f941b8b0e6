//! Destinations: every mock at once, and one that is down.

use std::net::{Ipv4Addr, SocketAddr};

use runbell_mocks::{Markup, Mechanism, Mention, Mock, Request, Service, SmtpMock, SmtpOptions};
use tokio::net::TcpSocket;

use super::{channel, rule, text};

/// A mock for each channel type that sends. Each channel is named after its type.
pub struct Services {
    pub http: Vec<(&'static str, Mock)>,
    pub smtp: SmtpMock,
}

/// A message as its reader meets it, on any channel.
#[derive(Debug, Default)]
pub struct Seen {
    pub text: String,
    pub links: Vec<String>,
    pub mentions: Vec<Mention>,
    pub markup: Vec<Markup>,
}

impl Services {
    pub const READER: &str = "oncall@example.test";

    pub async fn start() -> Self {
        let mut http = Vec::new();
        for service in Service::ALL {
            http.push((service.channel_type(), Mock::start(service).await));
        }
        let smtp = SmtpMock::start(SmtpOptions { auth: &[Mechanism::Plain], ..SmtpOptions::default() }).await;
        Self { http, smtp }
    }

    /// Every channel, with `each_channel` among its settings, and one rule that tells them all.
    pub fn config(&self, each_channel: &str, rule_settings: &str) -> String {
        let http = self.http.iter().map(|(name, mock)| (*name, mock.channel_toml()));
        let all = http.chain([("email", self.smtp.channel_toml())]);
        let (names, channels): (Vec<_>, String) =
            all.map(|(name, settings)| (name, channel(name, &(settings + each_channel)))).unzip();
        channels + &rule("everywhere", &names, &format!("to = {:?}\n{rule_settings}", Self::READER))
    }

    /// Every byte that each channel has been sent, with the mail decoded too.
    pub fn traffic(&self) -> Vec<(&'static str, String)> {
        let http = self.http.iter().map(|(name, mock)| {
            let whole = |request: &Request| {
                format!("{} {:?} {}", request.uri, request.headers, String::from_utf8_lossy(&request.body))
            };
            (*name, mock.requests().iter().map(|request| whole(request)).collect())
        });
        let mails =
            self.smtp.mails().into_iter().map(|mail| {
                [String::from_utf8_lossy(&mail.raw).into_owned(), mail.subject, mail.text, mail.html].concat()
            });
        http.chain([("email", mails.collect())]).collect()
    }

    /// What each channel has shown. Panics unless that is `COUNT` messages, with nothing refused.
    #[track_caller]
    pub fn seen<const COUNT: usize>(&self) -> Vec<(&'static str, [Seen; COUNT])> {
        let mut all = Vec::new();
        for (name, mock) in &self.http {
            let posts = mock.posts().into_iter();
            let seen = posts.map(|post| Seen {
                text: post.text,
                links: post.links,
                mentions: post.mentions,
                markup: post.markup,
            });
            all.push((*name, seen.collect::<Vec<_>>(), mock.refusals()));
        }
        let mails = self.smtp.mails().into_iter().map(|mail| {
            let links = mail.html.split("href=\"").skip(1).filter_map(|rest| rest.split('"').next());
            let links = links.map(|link| link.replace("&amp;", "&")).collect();
            Seen { text: format!("{}\n{}", mail.subject, mail.text), links, ..Seen::default() }
        });
        all.push(("email", mails.collect(), self.smtp.refusals()));

        let checked = all.into_iter().map(|(name, seen, refusals)| {
            assert!(refusals.is_empty(), "{name} refused {refusals:#?}");
            (name, seen.try_into().unwrap_or_else(|seen| panic!("{name} should have {COUNT} messages: {seen:#?}")))
        });
        checked.collect()
    }
}

impl Seen {
    /// A webhook has no links but the addresses in its text.
    #[track_caller]
    pub fn assert_leads_to(&self, channel: &str, url: &str) {
        let found =
            if channel == "webhook" { self.text.contains(url) } else { self.links.iter().any(|link| link == url) };
        assert!(found, "{channel} has no link to {url}: {self:#?}");
    }
}

/// The title of each message that a webhook has had.
pub fn titles(hook: &Mock) -> Vec<String> {
    hook.posts().iter().map(|post| text(&post.json["data"]["title"]).to_owned()).collect()
}

/// The delivery that a webhook request says it is.
pub fn delivery_id(request: &Request) -> &str {
    request.header("webhook-id").expect("a webhook-id")
}

/// A loopback port that refuses connections. It is bound, so that no other test can come to listen there.
pub struct DeadPort(TcpSocket);

impl DeadPort {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}
