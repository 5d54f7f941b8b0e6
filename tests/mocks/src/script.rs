//! Faults that a test has lined up.

use std::collections::VecDeque;

pub(crate) struct Script<F> {
    pub next: VecDeque<F>,
    /// Applies once `next` has run out.
    pub always: Option<F>,
}

impl<F: Clone> Script<F> {
    pub fn take(&mut self) -> Option<F> {
        self.next.pop_front().or_else(|| self.always.clone())
    }
}

impl<F> Default for Script<F> {
    fn default() -> Self {
        Self { next: VecDeque::new(), always: None }
    }
}
