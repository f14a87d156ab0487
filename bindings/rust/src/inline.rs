//! The inline path of `<statclient.h>`, for x86-64. `docs/layout.md` explains it.
//!
//! Each `try_` function returns false, having written nothing, if the library is needed.
//!
//! Safety, for the whole file: the library keeps this thread's table, and every cell, bucket and
//! log that it leads to, mapped while the thread lives. Any index that an id gives lies within the
//! table. The daemon stores to keys at any time, so they are read as atomics.

use std::arch::asm;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SERIES: u64 = 0x20000;
const KEY_OFF: u64 = u64::MAX;
const FORM_COUNTER: u64 = 0;
const FORM_BUCKETS: u64 = 6;
const FORM_LOG: u64 = 7;

type Word = *const AtomicU64;

#[inline(always)]
fn key_of(id: u64, form: u64) -> u64 {
    id.wrapping_add(1 + 0x30_0300 * form)
}

#[inline(always)]
unsafe fn load(word: Word) -> u64 {
    (*word).load(Relaxed)
}

/// Stable Rust cannot name a thread-local variable of C's, but the assembler can.
#[inline(always)]
unsafe fn table() -> Word {
    let (offset, table): (u64, Word);
    asm!("mov {}, qword ptr [rip + statd_table_v2@GOTTPOFF]", out(reg) offset,
         options(pure, nomem, nostack, preserves_flags));
    asm!("mov {}, qword ptr fs:[{}]", lateout(reg) table, in(reg) offset,
         options(nostack, preserves_flags));
    table
}

#[inline(always)]
unsafe fn entry(table: Word, id: u64) -> Word {
    table.add((id >> 3 & (SERIES - 1)) as usize)
}

/// A cell is its key, its series, and then its words.
#[inline(always)]
unsafe fn cell(table: Word, id: u64) -> Word {
    (table as u64).wrapping_add(load(entry(table, id))) as Word
}

/// One instruction, so that no signal handler can come between its load and its store. Returns
/// whether the word has turned negative, and so needs the library before it wraps.
#[inline(always)]
unsafe fn add_to(word: Word, n: u64) -> bool {
    let is_negative: u8;
    asm!("add qword ptr [{}], {}", "sets {}", in(reg) word, in(reg) n,
         lateout(reg_byte) is_negative, options(nostack));
    is_negative != 0
}

#[inline(always)]
pub fn is_off(id: u64) -> bool {
    unsafe { load(cell(table(), id)) == KEY_OFF }
}

#[inline(always)]
pub fn try_add(id: u64, n: u64) -> bool {
    unsafe {
        let cell = cell(table(), id);
        let key = load(cell);
        if key != key_of(id, FORM_COUNTER) {
            rare();
            return key > key_of(id, FORM_COUNTER);
        }
        if n >> 36 != 0 {
            return false;
        }
        if add_to(cell.add(2), n + (1 << 52)) {
            rare();
            (*cell).store(0, Relaxed);
        }
        true
    }
}

#[inline(always)]
#[cold]
fn rare() {}

/// `bsr` is slow on AMD. These bytes are `lzcnt` where the CPU has it and `bsr` elsewhere, and
/// their result for 1, which is 63 or 0, turns the one into the other.
#[inline(always)]
unsafe fn top_bit(mut value: u64) -> u64 {
    let mut flip = 1u64;
    asm!("lzcnt {0}, {0}", inout(reg) flip, options(pure, nomem, nostack));
    asm!("lzcnt {0}, {0}", inout(reg) value, options(pure, nomem, nostack));
    value ^ flip
}

#[inline(always)]
unsafe fn try_bucket(table: Word, cell: Word, id: u64, value: u64) -> bool {
    let shift = top_bit(value | 64) - 6;
    let width = (load(entry(table, id).add(SERIES as usize)) as Word).add(shift as usize);
    let words = load(width) as Word;
    if (value as i64) < load(cell.add(2)) as i64
        || value as i64 > load(cell.add(3)) as i64
        || words.is_null()
    {
        return false;
    }
    let word = words.wrapping_add((value >> shift) as usize);
    if add_to(word, value.wrapping_mul(2).wrapping_add(1 << 45)) {
        rare();
        (*width).store(0, Relaxed);
    }
    true
}

#[inline(always)]
unsafe fn try_log(table: Word, id: u64, value: u64) -> bool {
    let hint = table.sub(1);
    let word = load(hint);
    let mut found = u64::MAX;
    asm!("cmpxchg qword ptr [{}], {}", in(reg) word, in(reg) id << 44 | value, inout("rax") found,
         options(nostack));
    if found != u64::MAX {
        return false;
    }
    (*hint).store(word + 8, Relaxed);
    true
}

#[inline(always)]
pub fn try_sample(id: u64, value: u64) -> bool {
    unsafe {
        let table = table();
        let cell = cell(table, id);
        let key = load(cell);
        if key == key_of(id, FORM_BUCKETS) {
            try_bucket(table, cell, id, value)
        } else if key == key_of(id, FORM_LOG) && value >> 43 == 0 {
            try_log(table, id, value)
        } else {
            rare();
            key == KEY_OFF
        }
    }
}
