//! What each kind of event means to its reader.

use std::borrow::Cow;

use runbell_sdk::{Event, Language, Severity};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind<'a> {
    Queued,
    Started,
    Succeeded,
    Failed,
    StartFailed,
    Lost,
    Cancelled,
    Held,
    Skipped,
    Paused,
    Resumed,
    DirtyData,
    SchemaChanged,
    Recovered,
    Overdue,
    TimedOut,
    Missed,
    DirtyLimit,
    Custom(&'a str),
}

impl<'a> Kind<'a> {
    pub fn of(event: &'a Event) -> Self {
        match event.kind.as_str() {
            "queued" => Self::Queued,
            "started" => Self::Started,
            "succeeded" => Self::Succeeded,
            "failed" => Self::Failed,
            "start_failed" => Self::StartFailed,
            "lost" => Self::Lost,
            "cancelled" => Self::Cancelled,
            "held" => Self::Held,
            "skipped" => Self::Skipped,
            "paused" => Self::Paused,
            "resumed" => Self::Resumed,
            "dirty_data" => Self::DirtyData,
            "schema_changed" => Self::SchemaChanged,
            "recovered" => Self::Recovered,
            "overdue" => Self::Overdue,
            "timed_out" => Self::TimedOut,
            "missed" => Self::Missed,
            "dirty_limit" => Self::DirtyLimit,
            custom => Self::Custom(custom),
        }
    }

    /// The words that follow the job's name in a title.
    pub fn happened(self, language: Language) -> Cow<'static, str> {
        let (english, chinese) = match self {
            Self::Queued => ("was queued", "已排队"),
            Self::Started => ("started", "开始运行"),
            Self::Succeeded => ("succeeded", "运行成功"),
            Self::Failed => ("failed", "运行失败"),
            Self::StartFailed => ("could not start", "启动失败"),
            Self::Lost => ("was lost", "已失联"),
            Self::Cancelled => ("was cancelled", "已取消"),
            Self::Held => ("was held", "被挂起"),
            Self::Skipped => ("was skipped", "已跳过"),
            Self::Paused => ("was paused", "已暂停"),
            Self::Resumed => ("resumed", "已继续运行"),
            Self::DirtyData => ("found dirty data", "发现脏数据"),
            Self::SchemaChanged => ("found a schema change", "表结构发生变更"),
            Self::Recovered => ("recovered", "已恢复正常"),
            Self::Overdue => ("is overdue", "已逾期"),
            Self::TimedOut => ("timed out", "已超时"),
            Self::Missed => ("missed a run", "未按计划运行"),
            Self::DirtyLimit => ("reached its dirty data limit", "脏数据已达上限"),
            Self::Custom(name) => return format!("{} {name}", language.pick("reported", "上报了")).into(),
        };
        language.pick(english, chinese).into()
    }

    pub fn severity(self, event: &Event) -> Severity {
        match self {
            _ if self.is_failure() && event.will_retry => Severity::Warning,
            Self::Failed | Self::StartFailed | Self::Lost | Self::TimedOut | Self::Missed | Self::DirtyLimit => {
                Severity::Critical
            }
            Self::Cancelled | Self::Held | Self::Paused | Self::DirtyData | Self::SchemaChanged | Self::Overdue => {
                Severity::Warning
            }
            Self::Succeeded | Self::Recovered => Severity::Ok,
            Self::Custom(_) if event.message.is_some() || !event.errors.is_empty() => Severity::Warning,
            Self::Queued | Self::Started | Self::Skipped | Self::Resumed | Self::Custom(_) => Severity::Info,
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::StartFailed | Self::Lost | Self::TimedOut)
    }

    pub fn is_late(self) -> bool {
        matches!(self, Self::Overdue | Self::TimedOut)
    }

    /// Whether the event's time is when the run stopped. One that is lost or timed out may be running still.
    pub fn is_end(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled | Self::Recovered)
    }
}
