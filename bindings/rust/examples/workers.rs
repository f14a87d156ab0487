//! Workers that take jobs from a queue. Try: `statctl run -- workers`

use statclient::{emit, Counter, Error, Event, Lazy, Level, Phase, PhaseKind, Sampler, State};
use std::sync::mpsc::sync_channel;
use std::thread;

const JOBS: u64 = 200_000;

static DONE: Lazy<Counter> = Lazy::new(|| Counter::builder("jobs.done").help("Jobs done").build());

/// The steps that it takes `n` to reach 1.
fn collatz(mut n: u64) -> u64 {
    let mut steps = 0;
    while n > 1 {
        n = if n & 1 == 0 { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    steps
}

fn main() -> Result<(), Error> {
    let job = Phase::builder("job", PhaseKind::Concurrent).help("From queued to done").build()?;
    let waiting = Level::new("jobs.waiting")?;
    let steps = Sampler::new("job.steps")?;
    let long = Event::new("job.long", "number:uint parity:str")?;
    let working = State::new("work")?;

    thread::scope(|scope| {
        let queues = [0, 1].map(|id| {
            let (queue, jobs) = sync_channel::<(u64, statclient::Timer)>(256);
            scope.spawn(move || -> Result<(), Error> {
                statclient::set_thread("worker", id, None)?;
                // The timer came from another thread, and ends as it is dropped.
                for (number, _timer) in jobs {
                    let _working = working.scope();
                    let parity = if number & 1 == 0 { "even" } else { "odd" };
                    let taken = collatz(number);
                    waiting.add(-1);
                    steps.sample(taken);
                    DONE.get().with("parity", parity).add(1);
                    if taken > 350 {
                        emit!(long, number, parity);
                    }
                }
                Ok(())
            });
            queue
        });
        for number in 1..=JOBS {
            waiting.add(1);
            let queue = &queues[(number / 64 % 2) as usize];
            queue.send((number, job.start().tagged(number))).expect("a worker has gone");
        }
    });
    Ok(())
}
