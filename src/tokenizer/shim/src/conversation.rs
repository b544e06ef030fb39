//! A request's messages as a template's values. Those of a long chat are read only when the
//! template looks at them, since finding each in the cache would be most of a turn's cost.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use minijinja::Value;
use minijinja::value::{Enumerator, Object};
use serde_json::Value as Json;

use crate::cache::Memo;
use crate::content_format::ContentFormat;
use crate::message::{normalize_message, plain_message};
use crate::value::{heap_bytes, to_value};
use crate::{Result, Sink, Text, parse_within_budget};

const PLAIN_OVERHEAD_BYTES: usize = 256;

pub struct Reader<'a> {
    pub format: ContentFormat,
    pub memo: &'a Memo,
    pub sink: &'a Sink,
}

impl Reader<'_> {
    pub fn normalized(&self, raw: &Text) -> Result<Json> {
        normalize_message(&parse_within_budget(raw, self.sink)?, self.format)
    }

    /// The message, and about the memory that it takes.
    pub fn parse(&self, raw: &Text) -> Result<(Value, usize)> {
        self.sink.take_new_bytes(raw.size)?;
        if matches!(self.format, ContentFormat::String)
            && let Some(message) = plain_message(raw.bytes())
        {
            self.sink.take_memory(PLAIN_OVERHEAD_BYTES)?;
            return Ok((message, raw.size + PLAIN_OVERHEAD_BYTES));
        }
        self.normalized(raw).map(|json| (to_value(&json), heap_bytes(&json)))
    }

    pub fn remembered(&self, raw: &Text) -> Result<Value> {
        self.memo.value(self.memo.key(raw.bytes()), || self.parse(raw))
    }

    /// Calls `render` with messages that are read on demand, which must not outlive that call. None
    /// if a message cannot be read or does not pass `is_usable`.
    pub fn lazily<T>(
        &self,
        messages: &[Text],
        is_usable: impl Fn(&Value) -> bool,
        render: impl FnOnce(Vec<Value>) -> T,
    ) -> Option<T> {
        let slots = messages.iter().map(|raw| Slot {
            raw,
            identity: self.memo.key(raw.bytes()),
            value: OnceLock::new(),
            was_rendered: false.into(),
        });
        let chat =
            Arc::new(Lazy { reader: std::ptr::from_ref(self).cast(), slots: slots.collect() });
        let passes = |index: usize| {
            chat.slots[index].was_rendered.load(Relaxed) || chat.read(index).is_some_and(&is_usable)
        };
        // The first is the likeliest to fail.
        passes(0).then_some(())?;
        let all = (0..messages.len()).map(|index| Message { chat: chat.clone(), index });
        let rendered = render(all.map(Value::from_object).collect());
        (1..messages.len()).all(passes).then_some(rendered)
    }
}

#[derive(Debug)]
struct Slot {
    raw: *const Text,
    identity: u128,
    value: OnceLock<Option<Value>>,
    was_rendered: AtomicBool,
}

#[derive(Debug)]
struct Lazy {
    reader: *const Reader<'static>,
    slots: Vec<Slot>,
}

// SAFETY: the template engine asks for these, but renders on the calling thread alone.
unsafe impl Send for Lazy {}
unsafe impl Sync for Lazy {}

impl Lazy {
    fn read(&self, index: usize) -> Option<&Value> {
        let slot = &self.slots[index];
        // SAFETY: both outlive `lazily`, and nothing keeps an object of a rendering past its end.
        let (reader, raw) = unsafe { (&*self.reader, &*slot.raw) };
        slot.value
            .get_or_init(|| reader.memo.value(slot.identity, || reader.parse(raw)).ok())
            .as_ref()
    }
}

#[derive(Debug)]
pub struct Message {
    chat: Arc<Lazy>,
    index: usize,
}

impl Message {
    /// The hash of its JSON. None for any other value.
    pub fn identity_of(value: &Value) -> Option<u128> {
        value.downcast_object_ref::<Self>().map(|message| message.slot().identity)
    }

    /// An earlier turn has read and checked this message, so this one need not.
    pub fn mark_as_rendered(value: &Value) {
        if let Some(message) = value.downcast_object_ref::<Self>() {
            message.slot().was_rendered.store(true, Relaxed);
        }
    }

    fn slot(&self) -> &Slot {
        &self.chat.slots[self.index]
    }
}

impl Object for Message {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.chat.read(self.index)?.as_object()?.get_value(key)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        self.chat.read(self.index)?.as_object()?.get_value_by_str(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let members = self.chat.read(self.index).and_then(Value::as_object);
        members.map_or(Enumerator::Empty, |object| object.enumerate())
    }
}
