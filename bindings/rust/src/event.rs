//! Events, which cost nearly nothing until somebody traces them.

use crate::declare::{c_string, made, metric, Error};
use crate::{inline, sys};

metric! {
    /// A record with typed fields, for `statctl trace`.
    ///
    /// ```
    /// let grown = statclient::Event::new("heap.grown", "space:str size:uint")?;
    /// statclient::emit!(grown, "young", 4096usize);
    /// # Ok::<(), statclient::Error>(())
    /// ```
    Event
}

/// The value of one field. Numbers, `bool`, strings and pointers turn into it.
#[derive(Clone, Copy, Debug)]
pub enum Field<'a> {
    /// For a field declared `int`.
    Int(i64),
    /// For `uint`.
    Uint(u64),
    /// For `float`.
    Float(f64),
    /// For `str`.
    Str(&'a str),
}

macro_rules! field_from {
    ($variant:ident: $($from:ty),*) => {$(
        impl From<$from> for Field<'_> {
            #[inline]
            fn from(value: $from) -> Self {
                Field::$variant(value as _)
            }
        }
    )*};
}
field_from!(Int: i8, i16, i32, i64, isize);
field_from!(Uint: u8, u16, u32, u64, usize, bool);
field_from!(Float: f32, f64);

impl<'a, Text: AsRef<str> + ?Sized> From<&'a Text> for Field<'a> {
    #[inline]
    fn from(text: &'a Text) -> Self {
        Field::Str(text.as_ref())
    }
}

impl<Target> From<*const Target> for Field<'_> {
    #[inline]
    fn from(address: *const Target) -> Self {
        Field::Uint(address as u64)
    }
}

impl<Target> From<*mut Target> for Field<'_> {
    #[inline]
    fn from(address: *mut Target) -> Self {
        Field::Uint(address as u64)
    }
}

impl Event {
    /// `fields` is like `"type:str instance:int size:uint ratio:float"`.
    pub fn new(name: &str, fields: &str) -> Result<Self, Error> {
        let (name, fields) = (c_string(name)?, c_string(fields)?);
        made(|| unsafe { sys::statd_event_new(name.as_ptr(), fields.as_ptr()) })
    }

    /// Whether somebody traces it.
    #[inline]
    pub fn is_enabled(self) -> bool {
        !inline::is_off(self.0.id) && unsafe { sys::statd_event_enabled(self.0) } != 0
    }

    /// Fields that do not fit the declaration drop the event, which is counted.
    #[inline]
    pub fn emit<const N: usize>(self, fields: [Field<'_>; N]) {
        let texts = fields.map(|field| match field {
            Field::Str(text) => sys::Text { data: text.as_ptr(), size: text.len() },
            _ => sys::Text { data: std::ptr::null(), size: 0 },
        });
        let args: [sys::Arg; N] = std::array::from_fn(|i| {
            let (kind, value) = match fields[i] {
                Field::Int(int) => (sys::TYPE_INT, sys::Value { int }),
                Field::Uint(uint) => (sys::TYPE_UINT, sys::Value { uint }),
                Field::Float(float) => (sys::TYPE_FLOAT, sys::Value { float }),
                Field::Str(_) => (sys::TYPE_TEXT, sys::Value { text: &texts[i] }),
            };
            sys::Arg { kind, value }
        });
        unsafe { sys::statd_emit(self.0, args.as_ptr(), N) }
    }
}

/// Emits an [`Event`]. Its fields are not worked out while nobody traces it.
#[macro_export]
macro_rules! emit {
    ($event:expr $(, $field:expr)* $(,)?) => {{
        let event: $crate::Event = $event;
        if event.is_enabled() {
            event.emit([$($crate::Field::from($field)),*]);
        }
    }};
}
