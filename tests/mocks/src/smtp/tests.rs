use base64::prelude::*;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::*;

const GREETING: (&str, &str) = ("", "220");
const EHLO: (&str, &str) = ("EHLO client\r\n", "250");
const MAIL: (&str, &str) = ("MAIL FROM:<bell@example.test>\r\n", "250");
const TO_ANA: &str = "RCPT TO:<ana@example.test>\r\n";
const DATA: (&str, &str) = ("DATA\r\n", "354");

fn content(body: &str) -> String {
    let date = "Date: Tue, 14 Nov 2023 22:13:20 +0000";
    format!("From: bell@example.test\r\n{date}\r\nSubject: =?utf-8?b?5Lu75Yqh5aSx6LSl?=\r\n\r\n{body}\r\n.\r\n")
}

/// Sends each text and expects each code; an empty code stands for a closed connection.
async fn talk(stream: impl AsyncRead + AsyncWrite + Unpin, dialogue: &[(&str, &str)]) {
    let mut stream = BufReader::new(stream);
    for (sent, code) in dialogue {
        stream.write_all(sent.as_bytes()).await.unwrap();
        let mut reply = String::new();
        while reply.is_empty() || reply.as_bytes()[3] == b'-' {
            reply.clear();
            if stream.read_line(&mut reply).await.unwrap() == 0 {
                break;
            }
        }
        assert_eq!(reply.get(..3).unwrap_or_default(), *code, "{sent:?} got {reply:?}");
    }
}

async fn start(options: SmtpOptions) -> (SmtpMock, TcpStream) {
    let mock = SmtpMock::start(options).await;
    let stream = TcpStream::connect(mock.listener.address).await.unwrap();
    (mock, stream)
}

async fn handshake(mock: &SmtpMock, stream: TcpStream) -> std::io::Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(mock.ca_file()).unwrap()).unwrap();
    let config = ClientConfig::builder_with_provider(certificates::provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    TlsConnector::from(Arc::new(config)).connect(ServerName::try_from("127.0.0.1").unwrap(), stream).await
}

#[tokio::test]
async fn a_mail_needs_starttls_and_a_login() {
    let (mock, mut stream) =
        start(SmtpOptions { auth: &[Mechanism::Plain, Mechanism::Login], ..Default::default() }).await;
    talk(&mut stream, &[GREETING, EHLO, (MAIL.0, "530"), ("STARTTLS\r\n", "220")]).await;
    let line = |text: &str| BASE64_STANDARD.encode(text) + "\r\n";
    let dialogue = [
        (MAIL.0, "503"),
        EHLO,
        (MAIL.0, "530"),
        (&format!("AUTH PLAIN {}", line("\0bell\0wrong")), "535"),
        ("AUTH LOGIN\r\n", "334"),
        (&line(SmtpMock::USERNAME), "334"),
        (&line(SmtpMock::PASSWORD), "235"),
        MAIL,
        (TO_ANA, "250"),
        DATA,
        (&content("..dot"), "250"),
    ];
    talk(handshake(&mock, stream).await.unwrap(), &dialogue).await;

    let mail = &mock.wait_for(1).await[0];
    assert_eq!((mail.subject.as_str(), mail.text.as_str()), ("任务失败", ".dot\n"));
    assert_eq!(mail.header("from"), Some(SmtpMock::SENDER));
    assert_eq!(mock.commands().iter().filter(|command| command.clear_text).count(), 3);
}

#[tokio::test]
async fn implicit_tls_fails_only_with_the_untrusted_certificate() {
    for untrusted_certificate in [false, true] {
        let (mock, stream) =
            start(SmtpOptions { tls: Tls::Implicit, untrusted_certificate, ..Default::default() }).await;
        assert_eq!(handshake(&mock, stream).await.is_err(), untrusted_certificate);
    }
}

#[tokio::test]
async fn broken_order_and_framing_are_refused() {
    let (mock, mut stream) = start(SmtpOptions { tls: Tls::None, ..Default::default() }).await;
    talk(&mut stream, &[GREETING, EHLO, (TO_ANA, "503"), ("NOOP\n", "500")]).await;
    for body in [".dot", "bare\nLF", "bare\rCR", "8-bit é", &"x".repeat(999)] {
        let foreign = ("RCPT TO:<安娜@example.test>\r\n", "553");
        talk(&mut stream, &[MAIL, foreign, (DATA.0, "554"), (TO_ANA, "250"), DATA, (&content(body), "554")]).await;
    }
    assert!(mock.mails().is_empty());
}

#[tokio::test]
async fn the_script_gives_each_recipient_its_own_fate() {
    let (mock, stream) = start(SmtpOptions { tls: Tls::None, ..Default::default() }).await;
    mock.fail_next(Stage::recipient("ana@example.test"), SmtpFault::Reply(450, "greylisted"));
    mock.fail_always(Stage::recipient("gone@example.test"), SmtpFault::Reply(550, "unknown"));
    mock.fail_next(Stage::FinalDot, SmtpFault::AcceptThenHangUp);
    let gone = ("RCPT TO:<gone@example.test>\r\n", "550");
    talk(stream, &[GREETING, EHLO, MAIL, (TO_ANA, "450"), gone, (TO_ANA, "250"), gone, DATA, (&content("hi"), "")])
        .await;
    assert_eq!(mock.mails()[0].to, ["ana@example.test"]);
}
