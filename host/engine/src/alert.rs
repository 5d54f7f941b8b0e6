//! What Runbell has to say about itself. It travels as an event, so that it has a record like any other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::snippet;
use crate::{Event, Fact, Kind, Language, Message, Moment};

/// The job of these events, and the rule of their decisions.
pub(crate) const JOB: &str = "runbell";
pub(crate) const ADMIN: &str = "[admin]";
const WORDS_BYTES: usize = 4000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Topic {
    ChannelFailing,
    PluginFailing,
    ReloadRefused,
    DiskFull,
    BackendUnreachable,
    NewLeader,
    NodeOffline,
    DatabaseUnreachable,
    ConfigurationsDiffer,
    RuleUnusable,
}

impl Topic {
    pub const ALL: [(&str, Self); 10] = [
        ("channel_failing", Self::ChannelFailing),
        ("plugin_failing", Self::PluginFailing),
        ("reload_refused", Self::ReloadRefused),
        ("disk_full", Self::DiskFull),
        ("backend_unreachable", Self::BackendUnreachable),
        ("new_leader", Self::NewLeader),
        ("node_offline", Self::NodeOffline),
        ("database_unreachable", Self::DatabaseUnreachable),
        ("configurations_differ", Self::ConfigurationsDiffer),
        ("rule_unusable", Self::RuleUnusable),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    fn title(self, about: &str, language: Language) -> String {
        let (english, chinese) = match self {
            Self::ChannelFailing => ("The channel {} is failing", "通道 {} 发送失败"),
            Self::PluginFailing => ("A plugin is failing in {}", "{} 的插件运行出错"),
            Self::ReloadRefused => {
                ("{} has refused a new configuration, and runs on with the old one", "{} 拒绝了新的配置")
            }
            Self::DiskFull => ("{} cannot write to its disk, and is refusing events", "{} 无法写入磁盘，正在拒收事件"),
            Self::BackendUnreachable => ("A scheduler cannot reach its back end in {}", "调度器无法连接其后端（{}）"),
            Self::RuleUnusable => (
                "The stored rule {} does not fit the configuration, and is not in force",
                "已保存的规则 {} 与配置不符，未生效",
            ),
            Self::NewLeader => ("The node {} has become the leader", "节点 {} 已成为主节点"),
            Self::NodeOffline => ("The node {} has gone offline", "节点 {} 已离线"),
            Self::DatabaseUnreachable => ("The node {} could not reach the database", "节点 {} 曾无法连接数据库"),
            Self::ConfigurationsDiffer => {
                ("The configuration of the node {} differs from the leader's", "节点 {} 的配置与主节点不一致")
            }
        };
        let title = language.pick(english, chinese);
        if about.is_empty() { title.replace(" in {}", "").replace("（{}）", "") } else { title.replace("{}", about) }
    }
}

/// Which alerts `[admin]` wants, and how often about the same thing.
#[derive(Debug, Clone)]
pub struct Alerting {
    pub topics: Vec<Topic>,
    pub every: Duration,
}

impl Default for Alerting {
    fn default() -> Self {
        Self { topics: Topic::ALL.map(|(_, topic)| topic).into(), every: Duration::from_secs(3600) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub topic: Topic,
    /// The channel, rule, environment or node.
    pub about: String,
    /// The cause, without secrets.
    pub words: String,
}

impl Alert {
    pub fn new(topic: Topic, about: impl Into<String>, words: impl Into<String>) -> Self {
        let mut words = words.into();
        crate::text::cut(&mut words, WORDS_BYTES);
        Self { topic, about: about.into(), words }
    }

    pub(crate) fn into_event(self, now: Moment) -> Event {
        let kind = Kind::Custom([Kind::OWN_PREFIX, self.topic.name()].concat().into());
        Event { instance: Some(self.about), message: Some(self.words), ..Event::new(JOB.into(), kind, now) }
    }

    pub(crate) fn in_event(event: &Event) -> Option<Self> {
        let Kind::Custom(kind) = &event.kind else { return None };
        let (topic, about) = match kind.strip_prefix(Kind::OWN_PREFIX) {
            Some(own) => (Topic::ALL.iter().find(|(name, _)| *name == own)?.1, &event.instance),
            None if &**kind == "backend.unreachable" => (Topic::BackendUnreachable, &event.env),
            None => return None,
        };
        Some(Self::new(topic, about.clone().unwrap_or_default(), event.message.clone().unwrap_or_default()))
    }

    /// No plugin writes it, since a plugin may be what has failed.
    pub(crate) fn message(&self, event: &Event, language: Language) -> Message {
        let fact = |english, chinese, value| Fact { label: language.pick::<&str>(english, chinese).into(), value };
        let reporter = (!event.kind.is_own()).then(|| fact("Reported by", "上报任务", event.job.clone()));
        Message {
            title: self.topic.title(&snippet(&self.about, 200), language),
            facts: reporter.into_iter().chain([fact("Time", "时间", event.time.to_string())]).collect(),
            excerpt: self.words.clone(),
            severity: if self.topic == Topic::NewLeader { "info" } else { "critical" }.into(),
            ..Message::default()
        }
    }
}
