//! The threads that tasks run on.

use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

/// Dropping it ends its tasks, and so the commands that they have started.
pub struct Threads(Option<Runtime>);

impl Threads {
    /// A host has two sets, one for requests and one for deliveries, and each gets half of the cores.
    pub fn start(name: &str) -> Result<Self, String> {
        let count = cores().div_ceil(2);
        let runtime = Builder::new_multi_thread().worker_threads(count).thread_name(name).enable_all().build();
        Ok(Self(Some(runtime.map_err(|error| format!("cannot start: {error}"))?)))
    }

    pub fn handle(&self) -> Handle {
        self.0.as_ref().expect("only dropping takes it").handle().clone()
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A thread that is stuck on a full pipe must not keep the process alive.
        let stop = |runtime: Runtime| runtime.shutdown_timeout(Duration::from_millis(100));
        tokio::task::block_in_place(|| self.0.take().map(stop));
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
