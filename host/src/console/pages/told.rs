//! Was anyone told?

use runbell_engine::policy::Channel;
use runbell_engine::{Outcome, Reason};
use runbell_store::{Fate, State};

use super::prelude::*;
use crate::operations::history::EventView;
use crate::operations::outbox::DeliveryView;

pub fn last_fate(delivery: &DeliveryView) -> Option<Fate> {
    delivery.attempts.last().map(|attempt| attempt.outcome)
}

/// Its channel, if that runs a command or a statement, and so tells nobody.
fn acting<'a>(ui: &'a Ui, delivery: &DeliveryView) -> Option<&'a Channel> {
    ui.policy.channels.get(&delivery.channel).filter(|channel| channel.acts)
}

/// A dry run is `sent` in the outbox, and what a fallback has delivered is `failed`. Neither is what a reader means.
pub fn delivery(ui: &Ui, delivery: &DeliveryView) -> Badge {
    match last_fate(delivery) {
        Some(fate @ (Fate::DryRun | Fate::Replaced)) if delivery.state != State::Pending => words::fate(ui, fate),
        _ if delivery.state == State::Sent && acting(ui, delivery).is_some() => {
            Badge::new(Tone::Good, ui.t("Ran", "已执行"))
        }
        _ => words::delivery(ui, delivery.state),
    }
}

pub fn event(ui: &Ui, record: &EventView) -> Badge {
    let tones: Vec<_> = record.deliveries.iter().map(|one| delivery(ui, one).0).collect();
    let count = |wanted| tones.iter().filter(|tone| **tone == wanted).count();
    let (sent, pending, failed) = (count(Tone::Good), count(Tone::Warn), count(Tone::Bad));
    let is_last_of_its_rule =
        |place: usize| record.decisions[place + 1..].iter().all(|later| later.rule != record.decisions[place].rule);
    let is_deferred = |place: usize| record.decisions[place].made.reason.outcome() == Outcome::Deferred;
    let all = sent + pending + failed;
    let done = record.deliveries.iter().zip(&tones).filter(|(_, tone)| **tone == Tone::Good);
    let ran: Vec<_> = done.filter_map(|(one, _)| acting(ui, one)).collect();
    let untold = if record.event.kind.is_trouble() { Tone::Warn } else { Tone::Plain };
    let (tone, words) = match (sent, pending, failed) {
        _ if !record.decided => (Tone::Busy, ui.t("Not decided yet", "尚未判定")),
        (1.., ..) if ran.len() == sent => match &*ran[0].service {
            "command" => (untold, ui.t("A command ran, nobody told", "已执行命令，未通知任何人")),
            _ => (untold, ui.t("A statement ran, nobody told", "已执行语句，未通知任何人")),
        },
        (1.., 0, 0) => (Tone::Good, ui.t("Told", "已通知")),
        (1.., ..) => return Badge(Tone::Warn, say!(ui, "Told {sent} of {all}", "已送达 {sent}/{all}")),
        (0, 1.., _) => (Tone::Warn, ui.t("Not delivered yet", "尚未送达")),
        (0, 0, 1..) => (Tone::Bad, ui.t("Delivery failed", "投递失败")),
        _ if !tones.is_empty() => (Tone::Plain, ui.t("Dry run only", "仅演练")),
        _ if (0..record.decisions.len()).any(|place| is_deferred(place) && is_last_of_its_rule(place)) => {
            (Tone::Busy, ui.t("To be told later", "稍后通知"))
        }
        _ if record.decisions.iter().any(|decision| matches!(decision.made.reason, Reason::Silenced { .. })) => {
            (Tone::Plain, ui.t("Silenced", "已静默"))
        }
        _ if record.is_held_as_repeat() => (Tone::Plain, ui.t("Held back as a repeat", "因重复而未发送")),
        _ => (untold, ui.t("Nobody was told", "未通知任何人")),
    };
    Badge::new(tone, words)
}
