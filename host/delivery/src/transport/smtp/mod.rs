//! Mail. lettre's own transport gives up a whole mail at one refused recipient and has no deadline after
//! connecting, so its connection is driven here instead.

mod envelope;
mod session;
mod stream;

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
pub use lettre::message::Mailbox;

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};

pub(crate) use self::envelope::Envelope;
pub use self::envelope::parse_mailbox;
use self::session::Session;
use self::stream::Tls;
use crate::{Letter, Mail, Secrets, Verdict};

/// Long enough for a burst. Servers hang up on a connection that stays idle.
const REUSE_WITHIN: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Security {
    /// Required: without it nothing is sent.
    StartTls,
    Implicit,
    None,
}

impl Security {
    pub fn usual_port(self) -> u16 {
        match self {
            Self::StartTls => 587,
            Self::Implicit => 465,
            Self::None => 25,
        }
    }
}

pub struct Login {
    pub username: String,
    pub password: SecretString,
}

impl Login {
    /// The password, also as it goes over the wire.
    pub fn add_to(&self, secrets: &mut Secrets) {
        let password = self.password.expose_secret();
        secrets.add(password);
        secrets.add(&BASE64_STANDARD.encode(password));
        secrets.add(&BASE64_STANDARD.encode(format!("\0{}\0{password}", self.username)));
    }
}

pub struct MailSettings {
    pub host: String,
    pub port: u16,
    pub security: Security,
    pub from: Mailbox,
    pub login: Option<Login>,
    /// Certificates to trust beside the system's, as PEM.
    pub extra_roots: Option<Vec<u8>>,
    /// For each command.
    pub timeout: Duration,
}

pub struct MailServer {
    settings: MailSettings,
    /// None only for [`Security::None`].
    tls: Option<Tls>,
    idle: Mutex<Vec<(Session, Instant)>>,
}

impl MailServer {
    pub fn new(settings: MailSettings) -> Result<Self, String> {
        let tls =
            (settings.security != Security::None).then(|| Tls::new(&settings.host, settings.extra_roots.as_deref()));
        Ok(Self { tls: tls.transpose().map_err(|error| error.to_string())?, settings, idle: Mutex::default() })
    }

    pub(super) fn prepare(&self, mail: Mail, letter: &Letter<'_>, channel: &str) -> Result<Envelope, String> {
        let from = letter.notification.from.as_deref().and_then(parse_mailbox);
        Envelope::new(from.unwrap_or_else(|| self.settings.from.clone()), mail, letter, channel)
    }

    /// A verdict for each recipient, or one for all.
    pub(super) async fn send(&self, envelope: &Envelope) -> Vec<Verdict> {
        let mut session = match self.session().await {
            Ok(session) => session,
            Err(verdict) => return vec![verdict],
        };
        let verdicts = session.deliver(envelope).await;
        if session.is_sound() {
            self.idle.lock().push((session, Instant::now()));
        }
        verdicts
    }

    async fn session(&self) -> Result<Session, Verdict> {
        let idle = {
            let mut idle = self.idle.lock();
            idle.retain(|(_, since)| since.elapsed() < REUSE_WITHIN);
            idle.pop()
        };
        if let Some((mut session, _)) = idle
            && session.reset().await
        {
            return Ok(session);
        }
        Session::open(&self.settings, self.tls.as_ref()).await
    }
}
