//! What does the rule say, and to whom?

use super::{Audience, Channel, Rule, To};
use crate::{Addressee, Fact, Fault, Language, Link, Message, Plugins, Recipient, Subject, Target};

/// The deliveries to those of the rule's channels that read `language`.
pub(crate) fn targets(rule: &Rule, language: Language) -> Vec<Target> {
    let channels = rule.channels.iter().filter(|channel| channel.language == language);
    let on_channel = |channel: &Channel| {
        let name = channel.name.clone();
        addressees(&rule.to, channel.audience)
            .into_iter()
            .map(move |addressee| Target { channel: name.clone(), addressee })
    };
    channels.flat_map(on_channel).collect()
}

fn addressees(to: &[To], audience: Audience) -> Vec<Addressee> {
    let people = to.iter().filter_map(|entry| match entry {
        To::Literal(recipient) => Some(recipient),
        To::All => None,
    });
    if audience == Audience::Room {
        return vec![Addressee::Room { mentions: people.cloned().collect(), everyone: to.contains(&To::All) }];
    }
    let person = |recipient: &Recipient| {
        Some(Addressee::Person { address: audience.address(recipient)?.to_owned(), recipient: recipient.clone() })
    };
    people.filter_map(person).collect()
}

/// The rule's own text, else the built-in one, else the bare facts: a broken template never means silence.
pub(crate) fn message(
    rule: &Rule,
    subject: &Subject<'_>,
    language: Language,
    plugins: &mut impl Plugins,
    notes: &mut Vec<String>,
) -> Message {
    if rule.template.is_some() {
        match plugins.render(rule.template, subject, language) {
            Ok(message) => return message,
            Err(Fault(cause)) => notes.push(format!("the template failed, so the built-in text was used: {cause}")),
        }
    }
    plugins.render(None, subject, language).unwrap_or_else(|Fault(cause)| {
        notes.push(format!("the built-in text failed, so only the bare facts were used: {cause}"));
        let event = subject.event;
        Message {
            title: format!("{}: {}", event.job, event.kind),
            excerpt: event.message.clone().unwrap_or_default(),
            links: event.url.iter().map(|url| Link { label: event.job.clone(), url: url.clone() }).collect(),
            severity: "warning".into(),
            ..Message::default()
        }
    })
}

/// Tells the reader why a message that looks out of place has reached them.
pub(crate) fn unsure_mark(language: Language) -> Fact {
    let (label, value) = match language {
        Language::English => ("Note", "Sent because a condition of this rule failed to run"),
        Language::Chinese => ("注意", "此规则的条件运行出错，因此仍然发送"),
    };
    Fact { label: label.into(), value: value.into() }
}
