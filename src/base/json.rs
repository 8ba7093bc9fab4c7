//! The way that all JSON is written: as BLIS does, with whole floats that have no `.0`.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};
use serde_json::{Serializer, Value};

/// Writes `value`, indented by two, and a line end.
pub fn write_pretty(value: &impl Serialize, out: impl Write) -> io::Result<()> {
    let (mut out, formatter) = (BufWriter::new(out), WholeFloats(PrettyFormatter::new()));
    value.serialize(&mut Serializer::with_formatter(&mut out, formatter))?;
    out.write_all(b"\n")?;
    out.flush()
}

/// Writes `value` on one line, without its end.
pub fn write_compact(value: &impl Serialize, out: impl Write) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, WholeFloats(CompactFormatter)))?)
}

/// The text that `write` makes, which must not be able to fail.
pub fn text_of(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("memory can be written");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

/// One object with the keys of all `objects`, in order.
pub fn joined(objects: impl IntoIterator<Item = Value>) -> Value {
    let keys = |object| if let Value::Object(keys) = object { keys } else { Default::default() };
    objects.into_iter().flat_map(keys).collect()
}

struct WholeFloats<F>(F);

macro_rules! delegate {
    ($($method:ident($($argument:ident: $type:ty)?)),*) => {$(
        #[inline]
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $argument: $type)?) -> io::Result<()> {
            self.0.$method(out $(, $argument)?)
        }
    )*};
}

impl<F: Formatter> Formatter for WholeFloats<F> {
    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        let whole = value as i64;
        if whole as f64 == value {
            self.0.write_i64(out, whole)
        } else {
            self.0.write_f64(out, value)
        }
    }

    delegate! {
        begin_array(), end_array(), begin_array_value(first: bool), end_array_value(),
        begin_object(), end_object(), begin_object_key(first: bool),
        begin_object_value(), end_object_value()
    }
}
