//! What a case measures, and its line in the table.

use std::fmt;
use std::time::Duration;

use super::cases::Case;
use crate::workload::Unit;

/// Growth is the tenfold cost of each over the usual one, so 1 is in step with the work.
pub const HEADINGS: [&str; 9] = ["Case", "Sizes", "Figure", "Usual", "Each", "Tenfold", "Each", "Growth", "Bound"];

pub type Row = [String; HEADINGS.len()];

#[derive(Clone, Copy)]
pub struct Figure {
    pub what: &'static str,
    pub value: f64,
    pub unit: Unit,
    /// How many units of work share the cost. None where it should not grow with the case's size.
    pub shared_by: Option<usize>,
    /// What it must stay under at either size.
    pub bound: Option<f64>,
}

impl Figure {
    pub fn new(what: &'static str, value: f64, unit: Unit) -> Self {
        Self { what, value, unit, shared_by: None, bound: None }
    }

    pub fn time(what: &'static str, time: Duration) -> Self {
        Self::new(what, time.as_secs_f64(), Unit::Seconds)
    }

    pub fn per(self, units: usize) -> Self {
        Self { shared_by: Some(units), ..self }
    }

    pub fn under(self, bound: f64) -> Self {
        Self { bound: Some(bound), ..self }
    }

    fn each(&self) -> f64 {
        self.value / self.shared_by.unwrap_or(1) as f64
    }

    fn show(&self, value: f64) -> String {
        match self.unit {
            Unit::Seconds if value >= 1.0 => format!("{value:.2} s"),
            Unit::Seconds if value >= 1e-3 => format!("{:.1} ms", value * 1e3),
            Unit::Seconds => format!("{:.1} µs", value * 1e6),
            Unit::Bytes if value < 1e6 => format!("{:.1} kB", value / 1e3),
            unit => unit.show(value),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.what, self.show(self.value))
    }
}

pub fn row(case: &Case, usual: &Figure, tenfold: &Figure) -> Row {
    let each = |figure: &Figure| figure.shared_by.map(|_| figure.show(figure.each()));
    let verdict = |bound| if usual.value.max(tenfold.value) < bound { "met" } else { "missed" };
    [
        Some(case.name.to_owned()),
        Some(format!("{}, {} {}", case.size, case.size * 10, case.of)),
        Some(usual.what.to_owned()),
        Some(usual.show(usual.value)),
        each(usual),
        Some(tenfold.show(tenfold.value)),
        each(tenfold),
        (usual.value > 0.0).then(|| format!("{:.1}", tenfold.each() / usual.each())),
        usual.bound.map(|bound| format!("{}, {}", usual.show(bound), verdict(bound))),
    ]
    .map(|cell| cell.unwrap_or_else(|| "-".into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wide::cases::CASES;

    #[test]
    fn growth_is_of_the_cost_of_each_and_a_bound_holds_at_both_sizes() {
        let took = |milliseconds| Figure::time("x", Duration::from_millis(milliseconds));
        for (usual, tenfold, expected) in [
            (took(50).per(500).under(1.0), took(1500).per(5000), "50.0 ms|100.0 µs|1.50 s|300.0 µs|3.0|1.00 s, missed"),
            (took(8).under(1.0), took(4), "8.0 ms|-|4.0 ms|-|0.5|1.00 s, met"),
        ] {
            assert_eq!(row(&CASES[0], &usual, &tenfold)[3..].join("|"), expected);
        }
    }
}
