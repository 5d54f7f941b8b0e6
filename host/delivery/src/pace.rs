//! Keeping within a service's rate limits.

use std::collections::VecDeque;
use std::time::Duration;

use runbell_engine::Moment;

/// At most `count` requests in any `period`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    pub count: usize,
    pub period: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Pace {
    rates: Vec<Rate>,
    /// The requests that some rate still counts, oldest first.
    recent: VecDeque<Moment>,
    paused_until: Moment,
}

impl Pace {
    /// The requests made so far count against the new rates too.
    pub fn set_rates(&mut self, rates: &[Rate]) {
        self.rates = rates.iter().filter(|rate| rate.count > 0).copied().collect();
    }

    /// When the next request may go.
    pub fn opens_at(&mut self, now: Moment) -> Moment {
        // A clock that was set back must not stop the channel for as long again.
        self.recent.iter_mut().rev().take_while(|time| **time > now).for_each(|time| *time = now);
        let opening = |rate: &Rate| Some(self.recent[self.recent.len().checked_sub(rate.count)?] + rate.period);
        self.rates.iter().filter_map(opening).fold(self.paused_until, Moment::max)
    }

    pub fn count_request(&mut self, now: Moment) {
        self.recent.push_back(now);
        while self.recent.front().is_some_and(|oldest| self.rates.iter().all(|rate| *oldest + rate.period <= now)) {
            self.recent.pop_front();
        }
    }

    pub fn pause_until(&mut self, time: Moment) {
        self.paused_until = self.paused_until.max(time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(rates: &[(usize, u64)]) -> Pace {
        let rates = rates.iter().map(|&(count, seconds)| Rate { count, period: Duration::from_secs(seconds) });
        Pace { rates: rates.collect(), ..Pace::default() }
    }

    #[test]
    fn a_burst_goes_as_fast_as_every_limit_allows() {
        let (mut pace, mut now) = (pace(&[(2, 1), (5, 60)]), Moment(0));
        let seconds = [(); 8].map(|()| {
            now = now.max(pace.opens_at(now));
            pace.count_request(now);
            now.0 / 1000
        });
        assert_eq!(seconds, [0, 0, 1, 1, 2, 60, 60, 61]);
    }

    #[test]
    fn a_clock_set_back_costs_one_period_at_most() {
        let mut pace = pace(&[(1, 60)]);
        pace.count_request(Moment(3_600_000));
        assert_eq!(pace.opens_at(Moment(0)), Moment(60_000));
    }
}
