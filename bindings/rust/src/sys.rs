//! The functions of `<statclient.h>`. A handle is a struct of one `uint64_t`, whatever its kind.

use std::os::raw::{c_char, c_int};

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Handle {
    pub id: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Timer {
    pub phase: u64,
    pub start: u64,
    pub origin: u64,
}

#[repr(C)]
pub struct Text {
    pub data: *const u8,
    pub size: usize,
}

#[repr(C)]
pub union Value {
    pub int: i64,
    pub uint: u64,
    pub float: f64,
    pub text: *const Text,
}

#[repr(C)]
pub struct Arg {
    pub kind: u64,
    pub value: Value,
}

pub const TYPE_INT: u64 = 1;
pub const TYPE_UINT: u64 = 2;
pub const TYPE_FLOAT: u64 = 3;
pub const TYPE_TEXT: u64 = 6;

pub type Chars = *const c_char;

extern "C" {
    pub fn __errno_location() -> *mut c_int;

    pub fn statd_init(app: Chars) -> c_int;
    pub fn statd_error() -> Chars;
    pub fn statd_counter_new(name: Chars, unit: Chars, help: Chars, labels: *const Chars)
        -> Handle;
    pub fn statd_level_new(name: Chars, unit: Chars, help: Chars, labels: *const Chars) -> Handle;
    pub fn statd_gauge_new(name: Chars, unit: Chars, help: Chars, labels: *const Chars) -> Handle;
    pub fn statd_sampler_new(name: Chars, unit: Chars, help: Chars, labels: *const Chars)
        -> Handle;
    pub fn statd_phase_new(name: Chars, kind: c_int, help: Chars, labels: *const Chars) -> Handle;
    pub fn statd_state_new(name: Chars) -> Handle;
    pub fn statd_event_new(name: Chars, fields: Chars) -> Handle;
    pub fn statd_ratio_new(name: Chars, above: Chars, below: Chars, help: Chars) -> c_int;
    pub fn statd_gauge_merge(gauge: Handle, merge: c_int) -> c_int;
    pub fn statd_level_per_thread(level: Handle) -> c_int;
    pub fn statd_with_n(id: u64, key: Chars, value: *const u8, size: usize) -> u64;
    pub fn statd_prepare(id: u64) -> c_int;
    pub fn statd_release(id: u64) -> c_int;
    pub fn statd_read(counter: Handle, out: *mut crate::Reading, size: usize) -> c_int;

    pub fn statd_add(counter: Handle, n: u64);
    pub fn statd_level_add(level: Handle, n: i64);
    pub fn statd_set(gauge: Handle, value: f64);
    pub fn statd_set_int(gauge: Handle, value: i64);
    pub fn statd_sample(sampler: Handle, value: u64);
    pub fn statd_sample_tagged(sampler: Handle, value: u64, tag: u64);
    pub fn statd_now() -> u64;
    pub fn statd_begin(phase: Handle) -> Timer;
    pub fn statd_end(timer: Timer) -> u64;
    pub fn statd_end_tagged(timer: Timer, tag: u64) -> u64;
    pub fn statd_cancel(timer: Timer);
    pub fn statd_phase_record(phase: Handle, start: u64, end: u64);
    pub fn statd_thread_set(kind: Chars, id: c_int, group: Chars);
    pub fn statd_enter(state: Handle) -> Handle;
    pub fn statd_event_enabled(event: Handle) -> c_int;
    pub fn statd_emit(event: Handle, args: *const Arg, count: usize);
}
