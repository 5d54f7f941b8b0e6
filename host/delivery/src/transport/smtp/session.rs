//! One SMTP connection, and what each of its replies means for each recipient.

use std::fmt::Display;
use std::time::Duration;

use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt, Rset};
use lettre::transport::smtp::extension::{ClientId, Extension, MailParameter};
use lettre::transport::smtp::response::Response;
use runbell_store::Fate;
use secrecy::ExposeSecret;

use super::envelope::{Envelope, needs_utf8};
use super::{MailSettings, Security};
use crate::Verdict;
use crate::transport::root_cause;

/// A server may scan a mail before it answers the final dot, and giving up early would send the mail twice.
const FINAL_REPLY_TIMEOUTS: u32 = 10;
const CLOSING: u16 = 421;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Connect,
    StartTls,
    Login,
    Sender,
    Recipient,
    Content,
}

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Self::Connect => "connecting",
            Self::StartTls => "STARTTLS",
            Self::Login => "AUTH",
            Self::Sender => "MAIL FROM",
            Self::Recipient => "RCPT TO",
            Self::Content => "DATA",
        }
    }

    fn fate(self, code: u16) -> Fate {
        match (self, code) {
            (_, ..500) => Fate::Retry,
            // The server wants TLS or a login first.
            (_, 530) => Fate::Misconfigured,
            // RFC 5321 4.5.3.1.10: here it means "too many recipients", and is temporary.
            (Self::Recipient, 552) => Fate::Retry,
            (Self::Sender, 552) | (Self::Recipient | Self::Content, _) => Fate::Drop,
            _ => Fate::Misconfigured,
        }
    }
}

struct Refusal {
    verdict: Verdict,
    /// The server answered, and will take further commands.
    in_step: bool,
}

async fn within<T>(
    timeout: Duration,
    stage: Stage,
    exchange: impl Future<Output = Result<T, Error>>,
) -> Result<T, Refusal> {
    let (fate, words, in_step) = match tokio::time::timeout(timeout, exchange).await {
        Ok(Ok(value)) => return Ok(value),
        Err(_) => (Fate::Retry, format!("no answer in {timeout:?}"), false),
        Ok(Err(error)) => match error.status().map(u16::from) {
            Some(code) => (stage.fate(code), format!("{code} {}", root_cause(&error)), code != CLOSING),
            None if error.is_client() || error.is_tls() => (Fate::Misconfigured, root_cause(&error), false),
            None => (Fate::Retry, root_cause(&error), false),
        },
    };
    Err(Refusal { verdict: Verdict::new(fate, format!("{words} (at {})", stage.name())), in_step })
}

pub(super) struct Session {
    connection: AsyncSmtpConnection,
    timeout: Duration,
    sound: bool,
}

impl Session {
    pub async fn open(settings: &MailSettings, tls: Option<&TlsParameters>) -> Result<Self, Verdict> {
        let (hello, timeout) = (ClientId::default(), settings.timeout);
        let tls_for = |security| tls.filter(|_| settings.security == security).cloned();
        let open = async {
            let server = (settings.host.as_str(), settings.port);
            let connect = AsyncSmtpConnection::connect_tokio1(server, None, &hello, tls_for(Security::Implicit), None);
            let mut connection = within(timeout, Stage::Connect, connect).await?;
            if let Some(tls) = tls_for(Security::StartTls) {
                within(timeout, Stage::StartTls, connection.starttls(tls, &hello)).await?;
            }
            if let Some(login) = &settings.login {
                let credentials = Credentials::new(login.username.clone(), login.password.expose_secret().to_owned());
                within(timeout, Stage::Login, connection.auth(&[Mechanism::Plain, Mechanism::Login], &credentials))
                    .await?;
            }
            Ok(Self { connection, timeout, sound: true })
        };
        open.await.map_err(|refusal: Refusal| refusal.verdict)
    }

    /// True when it can carry another mail.
    pub fn is_sound(&self) -> bool {
        self.sound
    }

    /// Forgets any unfinished mail, and shows whether the server is still there.
    pub async fn reset(&mut self) -> bool {
        self.command(Stage::Sender, Rset).await.is_ok()
    }

    pub async fn deliver(&mut self, envelope: &Envelope) -> Vec<Verdict> {
        let mut refused = vec![None; envelope.recipients.len()];
        let for_the_rest = self.transaction(envelope, &mut refused).await.unwrap_or_else(|verdict| verdict);
        refused.into_iter().map(|own| own.unwrap_or_else(|| for_the_rest.clone())).collect()
    }

    /// Gives the verdict for the recipients that have none of their own in `refused`.
    async fn transaction(&mut self, envelope: &Envelope, refused: &mut [Option<Verdict>]) -> Result<Verdict, Verdict> {
        let wants_utf8 = envelope.recipients.iter().chain([&envelope.from.email]).any(needs_utf8);
        let utf8 = wants_utf8 && self.connection.server_info().supports_feature(Extension::SmtpUtfEight);
        let content = envelope
            .to_bytes(utf8)
            .map_err(|error| Verdict::new(Fate::Drop, format!("the mail cannot be built: {error}")))?;

        let parameters = utf8.then_some(MailParameter::SmtpUtfEight).into_iter().collect();
        self.command(Stage::Sender, Mail::new(Some(envelope.from.email.clone()), parameters)).await?;
        for (address, refusal) in envelope.recipients.iter().zip(&mut *refused) {
            if needs_utf8(address) && !utf8 {
                *refusal =
                    Some(Verdict::new(Fate::Drop, "the address is not ASCII, and the server does not offer SMTPUTF8"));
            } else if let Err(verdict) = self.command(Stage::Recipient, Rcpt::new(address.clone(), Vec::new())).await {
                if !self.sound {
                    return Err(verdict);
                }
                *refusal = Some(verdict);
            }
        }
        if refused.iter().all(Option::is_some) {
            return Err(Verdict::new(Fate::Drop, "no recipient was accepted"));
        }

        let go_ahead = self.command(Stage::Content, Data).await?;
        self.expect(&go_ahead, 354..355)?;
        let sent = within(self.timeout * FINAL_REPLY_TIMEOUTS, Stage::Content, self.connection.message(&content)).await;
        let receipt = self.note(sent)?;
        self.expect(&receipt, 200..300)?;
        Ok(Verdict::new(Fate::Sent, words(&receipt)))
    }

    async fn command(&mut self, stage: Stage, command: impl Display) -> Result<Response, Verdict> {
        let reply = within(self.timeout, stage, self.connection.command(command)).await;
        self.note(reply)
    }

    fn note(&mut self, reply: Result<Response, Refusal>) -> Result<Response, Verdict> {
        reply.map_err(|refusal| {
            self.sound &= refusal.in_step;
            refusal.verdict
        })
    }

    /// lettre takes any 2xx or 3xx for success.
    fn expect(&mut self, reply: &Response, codes: std::ops::Range<u16>) -> Result<(), Verdict> {
        self.sound &= codes.contains(&reply.code().into());
        if self.sound {
            Ok(())
        } else {
            Err(Verdict::new(Fate::Retry, format!("unexpected reply to DATA: {}", words(reply))))
        }
    }
}

fn words(reply: &Response) -> String {
    format!("{} {}", reply.code(), reply.message().collect::<Vec<_>>().join(" "))
}
