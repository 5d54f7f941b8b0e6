//! A test of a channel. Like an alert, it travels as an event.

use serde::{Deserialize, Serialize};

use crate::alert::JOB;
use crate::{Event, Fact, Kind, Language, Message, Moment, Recipient};

/// A message that someone sends to see whether a channel works.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ChannelTest {
    pub channel: String,
    pub author: String,
    /// Names in `[users]`.
    pub users: Vec<String>,
    pub addresses: Vec<Recipient>,
    /// It also goes to those whom the job's rules tell on this channel.
    pub for_job: bool,
    /// What to say, in place of the usual words.
    pub message: Option<Message>,
}

impl ChannelTest {
    pub(crate) const KIND: &str = "runbell.test";

    /// `latest` is the job's last event, which says who owns it and where it belongs.
    pub fn into_event(self, job: Option<String>, latest: Option<&Event>, now: Moment) -> Event {
        let data = serde_json::to_string(&Self { for_job: job.is_some(), ..self }).ok();
        let test =
            Event { data, ..Event::new(job.unwrap_or_else(|| JOB.into()), Kind::Custom(Self::KIND.into()), now) };
        let Some(Event { env, workflow, group, owner, creator, .. }) = latest.cloned() else { return test };
        Event { env, workflow, group, owner, creator, ..test }
    }

    pub(crate) fn in_event(event: &Event) -> Option<Self> {
        serde_json::from_str(event.data.as_deref().filter(|_| event.kind.name() == Self::KIND)?).ok()
    }

    pub(crate) fn message(&self, event: &Event, language: Language) -> Message {
        let Self { channel, author, message, .. } = self;
        if let Some(message) = message {
            return Message {
                title: [language.pick("[Test] ", "[测试] "), &message.title].concat(),
                ..message.clone()
            };
        }
        let job = Fact { label: language.pick("Job", "任务").into(), value: event.job.clone() };
        Message {
            title: language.pick(format!("Test of the channel {channel}"), format!("通道 {channel} 的测试消息")),
            body: language.pick(
                format!("{author} sent this to see whether the channel works. Nothing is wrong."),
                format!("{author} 发送此消息以检查通道是否正常，无需处理。"),
            ),
            facts: self.for_job.then_some(job).into_iter().collect(),
            severity: "info".into(),
            ..Message::default()
        }
    }
}
