//! Counters, levels, gauges and samplers.

use crate::declare::{check, metric, Builder, Error};
use crate::{inline, sys};
use std::time::Duration;

/// Adds the ways to make a kind that has a unit.
macro_rules! measured {
    ($name:ident, $new:ident) => {
        impl $name {
            /// Makes one with no unit and no labels.
            pub fn new(name: &str) -> Result<Self, Error> {
                Self::builder(name).build()
            }

            /// Begins one with a unit, a help text or labels.
            pub fn builder(name: &str) -> Builder<'_, Self> {
                Builder::new(
                    name,
                    Box::new(|name, unit, help, labels| unsafe {
                        sys::$new(name, unit, help, labels)
                    }),
                )
            }
        }

        impl<'a> Builder<'a, $name> {
            /// Such as `"bytes"` or `"ns"`.
            pub fn unit(mut self, unit: &'a str) -> Self {
                self.unit = unit;
                self
            }
        }
    };
}

metric! {
    /// A total that only grows: it has a sum and a rate.
    ///
    /// ```
    /// let queries = statclient::Counter::new("db.queries")?;
    /// queries.with("tenant", "acme").add(1);
    /// assert_ne!(queries.with("tenant", "acme"), queries.with("tenant", "zenith"));
    /// # Ok::<(), statclient::Error>(())
    /// ```
    Counter, labelled
}
measured!(Counter, statd_counter_new);

/// A counter in this process, as the daemon last saw it. Rates are per second; NaN is unknown.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// All that was added.
    pub sum: u64,
    /// How long ago the daemon worked this out.
    pub age_ns: u64,
    /// The present rate.
    pub rate: f64,
    /// The rate over the last second.
    pub avg: f64,
    /// The mean of ten such rates, 100 ms apart.
    pub avg_of_avg: f64,
    /// Their standard deviation.
    pub sd: f64,
    /// A rate to allow for: 2 × `avg` + 3.29 × `sd`.
    pub predicted: f64,
}

#[cold]
fn add_by_call(counter: sys::Handle, n: u64) {
    unsafe { sys::statd_add(counter, n) }
}

impl Counter {
    /// A value of 2^63 or more is refused and counted.
    #[inline(always)]
    pub fn add(self, n: u64) {
        if !inline::try_add(self.0.id, n) {
            add_by_call(self.0, n)
        }
    }

    /// Never blocks. `None` until a daemon has published the counter.
    pub fn read(self) -> Option<Reading> {
        let mut reading = Reading::default();
        let result =
            unsafe { sys::statd_read(self.0, &mut reading, std::mem::size_of::<Reading>()) };
        (result == 0).then_some(reading)
    }
}

metric! {
    /// A quantity that threads raise and lower, such as a queue's depth.
    Level, labelled
}
measured!(Level, statd_level_new);

impl Level {
    /// Raises it, or lowers it by a negative `n`.
    #[inline]
    pub fn add(self, n: i64) {
        unsafe { sys::statd_level_add(self.0, n) }
    }

    /// For a hot level: its threads share no word, and it has no min or max.
    pub fn per_thread(self) -> Result<(), Error> {
        check(unsafe { sys::statd_level_per_thread(self.0) })
    }
}

metric! {
    /// A value that is set, such as a heap's size.
    Gauge, labelled
}
measured!(Gauge, statd_gauge_new);

/// How a gauge's values in several processes become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// Their sum, which is the default.
    Sum,
    /// The greatest.
    Max,
    /// The least.
    Min,
}

impl Gauge {
    /// NaN and infinity are unknown.
    #[inline]
    pub fn set(self, value: f64) {
        unsafe { sys::statd_set(self.0, value) }
    }

    /// An integer stays exact.
    #[inline]
    pub fn set_int(self, value: i64) {
        unsafe { sys::statd_set_int(self.0, value) }
    }

    /// Chooses how an app's processes are merged.
    pub fn merge(self, merge: Merge) -> Result<(), Error> {
        check(unsafe { sys::statd_gauge_merge(self.0, merge as _) })
    }
}

metric! {
    /// Values with a count, a sum, extremes and percentiles.
    ///
    /// ```
    /// let waits = statclient::Sampler::builder("lock.wait").unit("ns").build()?;
    /// waits.sample_duration(std::time::Duration::from_micros(40));
    /// # Ok::<(), statclient::Error>(())
    /// ```
    Sampler, labelled
}
measured!(Sampler, statd_sampler_new);

#[cold]
fn sample_by_call(sampler: sys::Handle, value: u64) {
    unsafe { sys::statd_sample(sampler, value) }
}

pub(crate) fn ns_of(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

impl Sampler {
    /// A value of 2^63 or more is refused and counted.
    #[inline(always)]
    pub fn sample(self, value: u64) {
        if !inline::try_sample(self.0.id, value) {
            sample_by_call(self.0, value)
        }
    }

    /// Samples a time, in ns.
    #[inline]
    pub fn sample_duration(self, time: Duration) {
        self.sample(ns_of(time))
    }

    /// The tag is the program's own id for the sample, which `statctl worst` shows.
    #[inline]
    pub fn sample_tagged(self, value: u64, tag: u64) {
        unsafe { sys::statd_sample_tagged(self.0, value, tag) }
    }
}
