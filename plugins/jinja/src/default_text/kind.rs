//! What each kind of event means to its reader.

use runbell_sdk::{Event, Severity};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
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
    Custom,
}

impl Kind {
    pub fn of(event: &Event) -> Self {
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
            _ => Self::Custom,
        }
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
            Self::Custom if event.message.is_some() || !event.errors.is_empty() => Severity::Warning,
            Self::Queued | Self::Started | Self::Skipped | Self::Resumed | Self::Custom => Severity::Info,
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
