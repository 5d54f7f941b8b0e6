//! An accepted mail, as a mail reader would decode it.

use mail_parser::{MessageParser, PartType};

#[derive(Clone, Debug, Default)]
pub struct Mail {
    /// The envelope's sender.
    pub from: String,
    /// The envelope's accepted recipients.
    pub to: Vec<String>,
    /// The content, with dot-stuffing undone.
    pub raw: Vec<u8>,
    /// Names and values in order, unfolded but not decoded.
    pub headers: Vec<(String, String)>,
    pub subject: String,
    /// The plain-text part, with LF line ends; empty if there is none.
    pub text: String,
    /// The source of the HTML part, likewise.
    pub html: String,
}

impl Mail {
    pub(super) fn parse(from: String, to: Vec<String>, raw: &[u8]) -> Result<Self, &'static str> {
        let message = MessageParser::default().parse(raw).ok_or("the content is not a message")?;
        if message.from().is_none() || message.date().is_none() {
            return Err("a message needs From and Date");
        }
        let unfold = |(name, value): (&str, &str)| (name.to_owned(), value.replace("\r\n", "").trim().to_owned());
        let mut mail = Self {
            from,
            to,
            raw: raw.to_vec(),
            headers: message.headers_raw().map(unfold).collect(),
            subject: message.subject().unwrap_or_default().to_owned(),
            ..Self::default()
        };
        for part in &message.parts {
            match &part.body {
                PartType::Text(text) => mail.text += &text.replace("\r\n", "\n"),
                PartType::Html(html) => mail.html += &html.replace("\r\n", "\n"),
                _ => {}
            }
        }
        Ok(mail)
    }

    /// The first header of this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}
