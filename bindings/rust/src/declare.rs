//! Making metrics, and naming the program and its threads.

use crate::sys::{self, Chars, Handle};
use std::ffi::{CStr, CString};
use std::fmt;
use std::marker::PhantomData;
use std::os::raw::c_int;
use std::sync::atomic::{AtomicU64, Ordering};

/// Why a metric could not be made, such as a name with a space in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

fn last_error() -> Error {
    Error(unsafe { CStr::from_ptr(sys::statd_error()) }.to_string_lossy().into_owned())
}

pub(crate) fn c_string(text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|_| Error(format!("{text:?} has a NUL")))
}

pub(crate) fn check(result: c_int) -> Result<(), Error> {
    (result == 0).then_some(()).ok_or_else(last_error)
}

/// Only `errno` tells a failure from the zero handle of the state `other`, or of `STATD_DISABLE=1`.
pub(crate) fn made<M: Metric>(make: impl FnOnce() -> Handle) -> Result<M, Error> {
    let errno = unsafe { sys::__errno_location() };
    unsafe { errno.write(0) };
    let id = make().id;
    (id != 0 || unsafe { errno.read() } == 0).then(|| M::from_id(id)).ok_or_else(last_error)
}

/// Names the app, before the first write. By default it has the program's name.
pub fn init(app: &str) -> Result<(), Error> {
    check(unsafe { sys::statd_init(c_string(app)?.as_ptr()) })
}

/// Describes this thread, as in `set_thread("scheduler", 3, Some("cluster0"))`.
pub fn set_thread(kind: &str, id: i32, group: Option<&str>) -> Result<(), Error> {
    let (kind, group) = (c_string(kind)?, group.map(c_string).transpose()?);
    let group = group.as_ref().map_or(std::ptr::null(), |group| group.as_ptr());
    unsafe { sys::statd_thread_set(kind.as_ptr(), id, group) };
    Ok(())
}

/// Declares the ratio of two metrics. Either side may be a sum, `"a+b"`.
pub fn ratio(name: &str, numerator: &str, denominator: &str, help: &str) -> Result<(), Error> {
    let texts = [c_string(name)?, c_string(numerator)?, c_string(denominator)?, c_string(help)?];
    let [name, above, below, help] = [0, 1, 2, 3].map(|i| texts[i].as_ptr());
    check(unsafe { sys::statd_ratio_new(name, above, below, help) })
}

pub(crate) mod sealed {
    pub trait Id: Copy {
        fn from_id(id: u64) -> Self;
        fn id(self) -> u64;
    }
}

/// What every kind of metric can do. Its `Default` is a handle that does nothing.
pub trait Metric: sealed::Id + Default {
    /// Makes this thread's later writes to it take no system call and no page fault.
    fn prepare(self) -> Result<(), Error> {
        check(unsafe { sys::statd_prepare(self.id()) })
    }

    /// Undoes one `new`. The last frees the series' room, and its handles then do nothing.
    fn release(self) -> Result<(), Error> {
        check(unsafe { sys::statd_release(self.id()) })
    }
}

/// Declares a kind of handle.
macro_rules! metric {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name($crate::sys::Handle);

        impl $crate::declare::sealed::Id for $name {
            #[inline]
            fn from_id(id: u64) -> Self {
                Self($crate::sys::Handle { id })
            }

            #[inline]
            fn id(self) -> u64 {
                self.0.id
            }
        }

        impl $crate::Metric for $name {}
    };
    ($(#[$doc:meta])* $name:ident, labelled) => {
        metric!($(#[$doc])* $name);

        impl $name {
            /// The same metric with one more label. Once the value has been seen, this takes no
            /// lock and allocates nothing. With a bad key the result does nothing, and
            /// `statctl status` counts that.
            #[inline]
            #[must_use]
            pub fn with(self, key: &str, value: impl AsRef<[u8]>) -> Self {
                Self($crate::declare::with(self.0, key, value.as_ref()))
            }
        }
    };
}
pub(crate) use metric;

#[inline]
pub(crate) fn with(handle: Handle, key: &str, value: &[u8]) -> Handle {
    // One more than the longest key, so that the library refuses a longer one.
    const KEY_MAX: usize = 256;
    let mut chars = [std::mem::MaybeUninit::<u8>::uninit(); KEY_MAX + 1];
    let size = key.len().min(KEY_MAX);
    for (place, byte) in chars.iter_mut().zip(&key.as_bytes()[..size]) {
        place.write(if *byte == 0 { b' ' } else { *byte }); // No key may hold either.
    }
    chars[size].write(0);
    let key = chars.as_ptr().cast();
    Handle { id: unsafe { sys::statd_with_n(handle.id, key, value.as_ptr(), value.len()) } }
}

type Make = Box<dyn FnOnce(Chars, Chars, Chars, *const Chars) -> Handle>;

/// A metric with a unit, a help text or labels.
///
/// ```
/// let sent = statclient::Counter::builder("net.sent")
///     .unit("bytes")
///     .help("Sent to peers")
///     .label("port", "443")
///     .build()?;
/// sent.add(1500);
/// assert!(statclient::Counter::new("a name").unwrap_err().to_string().contains("space"));
/// # Ok::<(), statclient::Error>(())
/// ```
#[must_use]
pub struct Builder<'a, M> {
    name: &'a str,
    pub(crate) unit: &'a str,
    help: &'a str,
    labels: Vec<&'a str>,
    make: Make,
    kind: PhantomData<M>,
}

impl<'a, M: Metric> Builder<'a, M> {
    pub(crate) fn new(name: &'a str, make: Make) -> Self {
        Self { name, unit: "", help: "", labels: Vec::new(), make, kind: PhantomData }
    }

    /// One line that says what it measures.
    pub fn help(self, help: &'a str) -> Self {
        Self { help, ..self }
    }

    /// Adds a label whose value is known now. For others, there is `with`.
    pub fn label(mut self, key: &'a str, value: &'a str) -> Self {
        self.labels.extend([key, value]);
        self
    }

    /// Makes it. The same name and labels give the same metric.
    pub fn build(self) -> Result<M, Error> {
        let (name, unit, help) = (c_string(self.name)?, c_string(self.unit)?, c_string(self.help)?);
        let texts = self.labels.into_iter().map(c_string).collect::<Result<Vec<_>, _>>()?;
        let labels: Vec<Chars> =
            texts.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect();
        made(|| (self.make)(name.as_ptr(), unit.as_ptr(), help.as_ptr(), labels.as_ptr()))
    }
}

/// A metric in a `static`, which is made at its first use.
///
/// ```
/// use statclient::{Counter, Lazy};
///
/// static HITS: Lazy<Counter> = Lazy::new(|| Counter::new("cache.hits"));
///
/// HITS.get().add(1);
/// assert_eq!(HITS.get(), Counter::new("cache.hits")?);
/// # Ok::<(), statclient::Error>(())
/// ```
pub struct Lazy<M> {
    /// One more than its id, which may be 0; or 0 until it is made.
    made: AtomicU64,
    make: fn() -> Result<M, Error>,
}

impl<M: Metric> Lazy<M> {
    /// Threads that come at once may each call `make`, which gives them the same metric.
    pub const fn new(make: fn() -> Result<M, Error>) -> Self {
        Self { made: AtomicU64::new(0), make }
    }

    /// The metric. While it cannot be made, one that does nothing.
    #[inline]
    pub fn get(&self) -> M {
        match self.made.load(Ordering::Acquire) {
            0 => self.first(),
            made => M::from_id(made - 1),
        }
    }

    #[cold]
    fn first(&self) -> M {
        let metric = (self.make)();
        if let Ok(metric) = metric {
            self.made.store(metric.id() + 1, Ordering::Release);
        }
        metric.unwrap_or_default()
    }
}
