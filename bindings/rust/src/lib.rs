//! Measure a program's hottest paths, always: the client of statd.
//!
//! ```
//! use statclient::{Counter, Phase, PhaseKind};
//!
//! let items = Counter::new("work.items")?;
//! let step = Phase::new("work.step", PhaseKind::Concurrent)?;
//! for _ in 0..1000 {
//!     let _timer = step.start();
//!     items.add(1);
//! }
//! # Ok::<(), statclient::Error>(())
//! ```
//!
//! Run it with `statctl run -- PROGRAM`, or beside a running `statd`. Each metric is a handle that
//! can be copied and sent to any thread. No write locks, allocates or fails. `libstatclient(3)` says
//! what the figures mean.

#![warn(missing_docs)]

mod declare;
mod event;
mod metrics;
mod sys;
mod timing;

#[cfg(all(target_arch = "x86_64", target_pointer_width = "64", target_env = "gnu"))]
mod inline;

/// Elsewhere each write is a call.
#[cfg(not(all(target_arch = "x86_64", target_pointer_width = "64", target_env = "gnu")))]
mod inline {
    pub fn is_off(_: u64) -> bool {
        false
    }
    pub fn try_add(_: u64, _: u64) -> bool {
        false
    }
    pub fn try_sample(_: u64, _: u64) -> bool {
        false
    }
}

pub use declare::{init, ratio, set_thread, Builder, Error, Lazy, Metric};
pub use event::{Event, Field};
pub use metrics::{Counter, Gauge, Level, Merge, Reading, Sampler};
pub use timing::{InState, Phase, PhaseKind, State, Timer};
