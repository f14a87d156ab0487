//! Uses all of the crate, to the figures in expected.py.

use statclient::{
    emit, Counter, Error, Event, Gauge, Lazy, Level, Metric, Phase, PhaseKind, Sampler, State,
};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

static ADDS: Lazy<Counter> = Lazy::new(|| {
    Counter::builder("adds").unit("bytes").help("Some help").label("port", "443").build()
});

static MAKINGS: AtomicU32 = AtomicU32::new(0);
static ONCE: Lazy<Counter> = Lazy::new(|| {
    MAKINGS.fetch_add(1, Ordering::Relaxed);
    Ok(ADDS.get())
});

fn write_metrics() -> Result<(), Error> {
    let samples = Sampler::builder("samples").unit("ns").build()?;
    for i in 0..100_000u64 {
        ADDS.get().add(i * i * 100);
        samples.sample(i * i % 5_000_000_011);
    }
    ADDS.get().add(5);
    ADDS.get().add(u64::MAX);
    samples.sample_duration(Duration::from_micros(3));
    samples.sample_tagged(10_000_000_000, 9);
    for tenant in ["acme, inc", "zenith", "acme, too"] {
        Counter::new("queries")?.with("tenant", &tenant[..4]).add(1);
    }
    Level::new("depth")?.add(10);
    Level::new("depth")?.add(-3);
    Gauge::new("exact")?.set_int(i64::MAX - 1);
    Gauge::new("real")?.set(0.5);
    Counter::default().add(1);
    Sampler::default().sample(1);
    Ok(())
}

fn time_phases() -> Result<(), Error> {
    let timer = Phase::new("request", PhaseKind::Concurrent)?.start().tagged(42);
    std::thread::spawn(move || drop(timer)).join().unwrap();
    let other = Phase::new("other", PhaseKind::Concurrent)?;
    drop(other.start());
    other.start().end();
    other.start().cancel();
    Phase::new("recorded", PhaseKind::Pause)?.record(Duration::from_millis(2));
    statclient::set_thread("worker", 3, None)?;
    for _ in 0..2 {
        let _working = State::new("work")?.scope();
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    let is_disabled = std::env::var_os("STATD_DISABLE").is_some();
    assert!(Counter::new("a name").is_err() != is_disabled && Counter::new("a\0name").is_err());
    assert_eq!(State::new("other")?, State::default());
    statclient::init("program")?;
    ADDS.get().prepare()?;
    (0..3).for_each(|_| ONCE.get().add(0));
    assert_eq!(MAKINGS.load(Ordering::Relaxed), 1);
    write_metrics()?;
    time_phases()?;
    let event =
        Event::new("event", "whole:str part:str colour:uint address:uint signed:int real:float")?;
    emit!(event, &"x".repeat(40), &"parted"[..4], 7u8, 4096 as *mut u8, -1, 0.25);
    emit!(Event::new("bare", "")?);
    Ok(())
}
