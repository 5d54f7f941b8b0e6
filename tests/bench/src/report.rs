//! The table of results, in Markdown.

use crate::workload::{Metric, Target, Unit};

const HEADINGS: [&str; 6] = ["Workload", "Alertmanager", "Runbell", "Times better", "Target", "Result"];

/// One metric's figures from every round.
pub struct Row {
    metric: &'static Metric,
    pub alertmanager: Vec<f64>,
    pub runbell: Vec<f64>,
}

impl Row {
    pub fn new(metric: &'static Metric) -> Self {
        Self { metric, alertmanager: Vec::new(), runbell: Vec::new() }
    }

    fn cells(&self) -> [String; 6] {
        let &Metric { name, unit, target } = self.metric;
        let (theirs, ours) = (median(&self.alertmanager), median(&self.runbell));
        let ratio = theirs.zip(ours).map(|(theirs, ours)| match unit {
            Unit::PerSecond => ours / theirs,
            Unit::Seconds | Unit::Bytes | Unit::Cores => theirs / ours,
        });
        let (target, is_met) = match target {
            Some(Target::Times(times)) => (Some(format!("{times}x")), ratio.map(|ratio| ratio >= times)),
            Some(Target::AtLeast(least)) => (Some(unit.show(least)), ours.map(|ours| ours >= least)),
            None => (None, None),
        };
        [
            Some(name.to_owned()),
            theirs.map(|figure| unit.show(figure)),
            ours.map(|figure| unit.show(figure)),
            // Rounded down, so that a near miss does not read as the target.
            ratio.map(|ratio| format!("{:.2}x", (ratio * 100.0).floor() / 100.0)),
            target,
            is_met.map(|is_met| if is_met { "met" } else { "missed" }.to_owned()),
        ]
        .map(|cell| cell.unwrap_or_else(|| "-".into()))
    }
}

pub fn table(rows: &[Row]) -> String {
    markdown(HEADINGS, rows.iter().map(Row::cells))
}

pub fn markdown<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut lines = vec![headings.map(str::to_owned)];
    lines.extend(rows);
    let widths: [_; N] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].chars().count()).fold(0, usize::max));
    lines.insert(1, widths.map(|width| "-".repeat(width)));
    let pad = |(cell, width): (&String, usize)| format!("| {cell:width$} ");
    lines.iter().map(|line| line.iter().zip(widths).map(pad).collect::<String>() + "|\n").collect()
}

pub fn median(figures: &[f64]) -> Option<f64> {
    let mut sorted = figures.to_vec();
    sorted.sort_by(f64::total_cmp);
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::Workload;

    #[test]
    fn medians_are_compared_in_the_direction_of_their_unit() {
        let cases = [
            (Workload::Deliver, vec![900.0, 1000.0, 9000.0], vec![2999.0], "1000/s 2999/s 2.99x 3x missed"),
            (Workload::Backlog, vec![700e6, 900e6], vec![100e6], "800 MB 100 MB 8.00x 8x met"),
            (Workload::Latency, vec![0.001], vec![0.002], "1.00 ms 2.00 ms 0.50x 1x missed"),
            (Workload::Intake, vec![], vec![5.0], "- 5/s - 1.5x -"),
            (Workload::Postgres, vec![], vec![2900.0], "- 2900/s - 3000/s missed"),
        ];
        for (workload, alertmanager, runbell, expected) in cases {
            let row = Row { metric: &workload.metrics()[0], alertmanager, runbell };
            assert_eq!(row.cells()[1..].join(" "), expected);
        }
    }
}
