//! Which of a channel's pending deliveries may go next.
//!
//! One job's messages to one recipient form a lane. Only the head of a lane is ever tried, so they arrive in
//! order, and a lane that is waiting for a retry holds up no other.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use runbell_engine::{DeliveryId, Moment};
use runbell_store::Waiting;

/// `T` is whatever else travels with a delivery.
pub(crate) struct Queue<T> {
    /// A lane is here while it has a head, wherever that is. These are the deliveries behind it.
    lanes: HashMap<u64, VecDeque<(Waiting, T)>>,
    due: BTreeMap<DeliveryId, (Waiting, T)>,
    later: BTreeMap<(Moment, DeliveryId), (Waiting, T)>,
    /// Held by a condition, and in no lane until then.
    held: BTreeMap<(Moment, DeliveryId), (Waiting, T)>,
    in_lanes: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            lanes: HashMap::default(),
            due: BTreeMap::new(),
            later: BTreeMap::new(),
            held: BTreeMap::new(),
            in_lanes: 0,
        }
    }
}

impl<T> Queue<T> {
    /// Not counting those that are held.
    pub fn len(&self) -> usize {
        self.in_lanes
    }

    pub fn push(&mut self, waiting: Waiting, cargo: T, now: Moment) {
        self.catch_up(now);
        match waiting.not_before.filter(|time| *time > now) {
            Some(time) => drop(self.held.insert((time, waiting.id), (waiting, cargo))),
            None => self.join_lane(waiting, cargo, now),
        }
    }

    /// The oldest due delivery, with those due for the same message. Each stays the head of its lane until it is
    /// given to [`put_back`](Self::put_back) or [`finish`](Self::finish).
    pub fn take(&mut self, now: Moment) -> Vec<(Waiting, T)> {
        self.catch_up(now);
        let mut taken: Vec<_> = self.due.pop_first().map(|(_, first)| first).into_iter().collect();
        let step = |waiting: &Waiting| (waiting.letter, waiting.progress.requests_done);
        while let Some(next) = self.due.first_entry().filter(|next| step(&next.get().0) == step(&taken[0].0)) {
            taken.push(next.remove());
        }
        taken
    }

    pub fn put_back(&mut self, waiting: Waiting, cargo: T, now: Moment) {
        if waiting.progress.due <= now {
            self.due.insert(waiting.id, (waiting, cargo));
        } else {
            self.later.insert((waiting.progress.due, waiting.id), (waiting, cargo));
        }
    }

    pub fn finish(&mut self, waiting: &Waiting, now: Moment) {
        self.in_lanes -= 1;
        match self.lanes.get_mut(&waiting.lane).and_then(VecDeque::pop_front) {
            Some((next, cargo)) => self.put_back(next, cargo, now),
            None => drop(self.lanes.remove(&waiting.lane)),
        }
    }

    /// The earliest time at which [`take`](Self::take) may have something.
    pub fn next_due(&self, now: Moment) -> Option<Moment> {
        let firsts = [&self.later, &self.held].map(|by_time| by_time.keys().next().map(|(time, _)| *time));
        firsts.into_iter().flatten().chain((!self.due.is_empty()).then_some(now)).min()
    }

    fn join_lane(&mut self, waiting: Waiting, cargo: T, now: Moment) {
        self.in_lanes += 1;
        match self.lanes.entry(waiting.lane) {
            Entry::Occupied(mut lane) => lane.get_mut().push_back((waiting, cargo)),
            Entry::Vacant(lane) => {
                lane.insert(VecDeque::new());
                self.put_back(waiting, cargo, now);
            }
        }
    }

    fn catch_up(&mut self, now: Moment) {
        while let Some((waiting, cargo)) =
            self.held.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
        {
            self.join_lane(waiting, cargo, now);
        }
        while let Some((waiting, cargo)) =
            self.later.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
        {
            self.put_back(waiting, cargo, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use runbell_store::Progress;

    use super::*;

    fn waiting(id: u64, lane: u64) -> Waiting {
        let id = DeliveryId(id);
        Waiting { id, channel: "c".into(), lane, letter: id, not_before: None, progress: Progress::default() }
    }

    fn take(queue: &mut Queue<()>, now: i64) -> Vec<u64> {
        queue.take(Moment(now)).iter().map(|(waiting, ())| waiting.id.0).collect()
    }

    #[test]
    fn recipients_of_one_message_go_together_unless_their_lane_is_busy() {
        let mut queue = Queue::default();
        queue.push(waiting(1, 20), (), Moment(0));
        for (id, lane) in [(2, 10), (3, 20), (4, 30)] {
            queue.push(Waiting { letter: DeliveryId(2), ..waiting(id, lane) }, (), Moment(0));
        }
        assert_eq!([(); 3].map(|()| take(&mut queue, 0)), [vec![1], vec![2, 4], vec![]]);
        queue.finish(&waiting(1, 20), Moment(0));
        assert_eq!(take(&mut queue, 0), [3]);
    }

    #[test]
    fn a_held_message_keeps_nothing_waiting() {
        let mut queue = Queue::default();
        queue.push(Waiting { not_before: Some(Moment(100)), ..waiting(1, 7) }, (), Moment(0));
        queue.push(waiting(2, 7), (), Moment(0));
        assert_eq!(take(&mut queue, 0), [2]);
        queue.finish(&waiting(2, 7), Moment(0));
        assert_eq!(queue.next_due(Moment(0)), Some(Moment(100)));
        assert_eq!([take(&mut queue, 99), take(&mut queue, 100)], [vec![], vec![1]]);
    }

    #[test]
    fn whatever_fails_each_lane_finishes_in_order() {
        for seed in 0..50 {
            let (mut random, mut queue, mut now) = (fastrand::Rng::with_seed(seed), Queue::default(), Moment(0));
            let (mut flying, mut finished, mut pushed) = (Vec::<Waiting>::new(), Vec::new(), 0);
            while finished.len() < 200 {
                now.0 += random.i64(0..3);
                match random.u8(..3) {
                    0 if pushed < 200 => {
                        pushed += 1;
                        queue.push(waiting(pushed, random.u64(..6)), (), now);
                    }
                    1 if !flying.is_empty() => {
                        let mut landed = flying.swap_remove(random.usize(..flying.len()));
                        if random.bool() {
                            landed.progress.due = Moment(now.0 + random.i64(0..50));
                            queue.put_back(landed, (), now);
                        } else {
                            queue.finish(&landed, now);
                            finished.push((landed.lane, landed.id));
                        }
                    }
                    _ => {
                        for (taken, ()) in queue.take(now) {
                            assert!(taken.progress.due <= now && flying.iter().all(|other| other.lane != taken.lane));
                            flying.push(taken);
                        }
                    }
                }
            }
            finished.sort_by_key(|(lane, _)| *lane);
            assert!(finished.is_sorted(), "seed {seed}");
            assert_eq!((queue.len(), queue.next_due(now)), (0, None));
        }
    }
}
