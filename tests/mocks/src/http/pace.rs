//! Rate limits over sliding windows.

use std::time::{Duration, SystemTime};

use crate::services::{Limit, Rejection};

pub(super) struct Pace {
    limits: &'static [Limit],
    admitted: Vec<SystemTime>,
    lockout: Option<(SystemTime, &'static Limit)>,
}

impl Pace {
    pub fn new(limits: &'static [Limit]) -> Self {
        Self { limits, admitted: Vec::new(), lockout: None }
    }

    pub fn admit(&mut self, now: SystemTime) -> Result<(), Rejection> {
        let left_until = |end: SystemTime| end.duration_since(now).ok().filter(|left| *left > Duration::ZERO);
        if let Some((end, limit)) = self.lockout
            && let Some(left) = left_until(end)
        {
            return Err((limit.reject)(left));
        }
        for limit in self.limits {
            let oldest_in_a_full_window = self.admitted.iter().nth_back(limit.messages - 1);
            if let Some(left) = oldest_in_a_full_window.and_then(|&oldest| left_until(oldest + limit.per)) {
                self.lockout = limit.lockout.map(|length| (now + length, limit));
                return Err((limit.reject)(limit.lockout.unwrap_or(left)));
            }
        }
        self.admitted.push(now);
        Ok(())
    }
}
