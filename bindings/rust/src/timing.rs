//! Phases and their timers, and the states of threads.

use crate::declare::{c_string, made, metric, Builder, Error};
use crate::metrics::ns_of;
use crate::sys;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::time::Duration;

metric! {
    /// A sampler of the time that something takes.
    Phase, labelled
}

/// What stands still during a phase. Pauses and stalls count in the MMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhaseKind {
    /// Nothing: it is only timed.
    Concurrent,
    /// Every thread of the process.
    Pause,
    /// The thread that began it.
    Stall,
}

impl Phase {
    /// Makes one with no labels.
    pub fn new(name: &str, kind: PhaseKind) -> Result<Self, Error> {
        Self::builder(name, kind).build()
    }

    /// Begins one with a help text or labels.
    pub fn builder(name: &str, kind: PhaseKind) -> Builder<'_, Self> {
        Builder::new(
            name,
            Box::new(move |name, _, help, labels| unsafe {
                sys::statd_phase_new(name, kind as _, help, labels)
            }),
        )
    }

    /// Times it until the timer is ended or dropped.
    #[inline]
    pub fn start(self) -> Timer {
        Timer { begun: unsafe { sys::statd_begin(self.0) }, tag: None }
    }

    /// For a phase that was timed elsewhere, and has just ended.
    pub fn record(self, taken: Duration) {
        unsafe {
            let now = sys::statd_now();
            sys::statd_phase_record(self.0, now.wrapping_sub(ns_of(taken)), now)
        }
    }
}

/// A phase that has begun. It can be sent to another thread, and held across `.await`.
///
/// ```
/// use statclient::{Phase, PhaseKind};
///
/// async fn serve(request: Phase, id: u64) {
///     let _timer = request.start().tagged(id);
///     std::future::ready(()).await;
/// }
///
/// fn spawn(_: impl std::future::Future + Send) {}
/// let request = Phase::new("request", PhaseKind::Concurrent)?;
/// spawn(serve(request, 7));
///
/// let timer = request.start();
/// let taken = std::thread::spawn(move || timer.end()).join().unwrap();
/// assert!(!taken.is_zero());
/// # Ok::<(), statclient::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a timer that is not kept ends at once"]
pub struct Timer {
    begun: sys::Timer,
    tag: Option<u64>,
}

impl Timer {
    /// Gives it the program's own id for this piece of work, which `statctl worst` shows.
    #[inline]
    pub fn tagged(mut self, tag: u64) -> Self {
        self.tag = Some(tag);
        self
    }

    /// The time taken, or zero if the phase is off.
    #[inline]
    pub fn end(self) -> Duration {
        Duration::from_nanos(ManuallyDrop::new(self).finish())
    }

    /// Ends it with no sample.
    pub fn cancel(self) {
        unsafe { sys::statd_cancel(ManuallyDrop::new(self).begun) }
    }

    #[inline]
    fn finish(&self) -> u64 {
        match self.tag {
            Some(tag) => unsafe { sys::statd_end_tagged(self.begun, tag) },
            None => unsafe { sys::statd_end(self.begun) },
        }
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        self.finish();
    }
}

metric! {
    /// Something that a thread spends time on. The default is the state `other`.
    ///
    /// ```
    /// let polling = statclient::State::new("poll")?;
    /// {
    ///     let _polling = polling.scope();
    /// }
    /// assert_eq!(polling.enter(), statclient::State::default());
    /// # Ok::<(), statclient::Error>(())
    /// ```
    State
}

impl State {
    /// The same name gives the same state.
    pub fn new(name: &str) -> Result<Self, Error> {
        let name = c_string(name)?;
        made(|| unsafe { sys::statd_state_new(name.as_ptr()) })
    }

    /// Puts this thread in it. Returns the state that it has left.
    #[inline]
    pub fn enter(self) -> State {
        State(unsafe { sys::statd_enter(self.0) })
    }

    /// Keeps this thread in it until the guard is dropped.
    #[inline]
    pub fn scope(self) -> InState {
        InState { left: self.enter(), thread: PhantomData }
    }
}

/// Puts its thread back in the state that it left. It cannot be sent to another:
///
/// ```compile_fail,E0277
/// let guard = statclient::State::default().scope();
/// std::thread::spawn(move || drop(guard));
/// ```
#[derive(Debug)]
#[must_use = "a guard that is not kept leaves the state at once"]
pub struct InState {
    left: State,
    thread: PhantomData<*const ()>,
}

impl Drop for InState {
    #[inline]
    fn drop(&mut self) {
        self.left.enter();
    }
}
