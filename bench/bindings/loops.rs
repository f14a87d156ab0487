//! The loops of main.cc, in Rust. A handle is passed as its id is.

use statclient::{Counter, Phase, Sampler};

#[no_mangle]
pub extern "C" fn add_rust(counter: Counter, calls: u64) {
    for _ in 0..calls {
        counter.add(1);
    }
}

#[no_mangle]
pub extern "C" fn sample_rust(sampler: Sampler, calls: u64) {
    for i in 0..calls {
        sampler.sample(1000 + (i & 1023));
    }
}

#[no_mangle]
pub extern "C" fn phase_rust(phase: Phase, calls: u64) {
    for _ in 0..calls {
        let _timer = phase.start();
    }
}
