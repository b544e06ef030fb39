//! Tokenizers and chat templates behind a C ABI, which `../../shim.h` declares and documents.

mod cache;
mod chat;
mod content_format;
mod conversation;
mod encoder;
mod groups;
mod long_text;
mod loop_inputs;
mod message;
mod python;
mod resumable;
mod source;
mod template;
mod value;
mod vocabulary;

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use cache::Cache;
use chat::Chat;
use encoder::Encoder;
use template::Rendered;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Indentation and loops can make a text far longer than the request that it comes from.
const MAX_TEXT_BYTES: usize = 32 << 20;

/// A prompt this short is tokenized again sooner than it is stored and later freed.
const MAX_SHORT_BYTES: usize = 2 << 10;

enum Fault {
    Media,
    NoMemory,
    TooMuchIsNew,
    Other(String),
}

impl<E: std::fmt::Display> From<E> for Fault {
    fn from(error: E) -> Self {
        Fault::Other(error.to_string())
    }
}

type Result<T> = std::result::Result<T, Fault>;

#[repr(C)]
struct Text {
    data: *const u8,
    size: usize,
}

impl Text {
    fn bytes(&self) -> &[u8] {
        if self.size == 0 {
            return &[];
        }
        // SAFETY: only C++ makes a Text, and keeps its bytes alive throughout the call.
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }
}

#[repr(C)]
struct Files {
    tokenizer: Text,
    config: Text,
    model_config: Text,
    special_tokens: Text,
    template: Text,
    tool_template: Text,
    processor_template: Text,
    forced_template: Text,
}

#[repr(C)]
struct Prompt {
    text: Text,
    messages: *const Text,
    message_count: usize,
    tools: Text,
    variables: Text,
    add_special_tokens: bool,
}

#[repr(C)]
struct Sink {
    context: *mut c_void,
    take_ids: extern "C" fn(*mut c_void, *const u32, usize),
    take_text: extern "C" fn(*mut c_void, *const u8, usize),
    take_memory: extern "C" fn(*mut c_void, isize) -> bool,
    take_new_bytes: extern "C" fn(*mut c_void, usize) -> bool,
}

impl Sink {
    fn text(&self, text: &str) {
        (self.take_text)(self.context, text.as_ptr(), text.len());
    }

    fn ids(&self, ids: &[u32]) {
        (self.take_ids)(self.context, ids.as_ptr(), ids.len());
    }

    fn take_new_bytes(&self, bytes: usize) -> Result<()> {
        (self.take_new_bytes)(self.context, bytes).then_some(()).ok_or(Fault::TooMuchIsNew)
    }

    /// Until the call ends.
    fn take_memory(&self, bytes: usize) -> Result<()> {
        (self.take_memory)(self.context, bytes as isize).then_some(()).ok_or(Fault::NoMemory)
    }

    fn borrow_memory(&self, bytes: usize) -> Result<Loan<'_>> {
        self.take_memory(bytes).map(|()| Loan(self, bytes))
    }
}

struct Loan<'a>(&'a Sink, usize);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        (self.0.take_memory)(self.0.context, -(self.1 as isize));
    }
}

#[repr(C)]
enum Status {
    Done,
    Failed,
    HasMedia,
    NoMemory,
    TooMuchIsNew,
}

struct CacheHandle(Arc<Cache>);

struct Tokenizer {
    encoder: Arc<Encoder>,
    chat: Chat,
}

impl Tokenizer {
    fn text_of(&self, prompt: &Prompt, may_skip: bool, sink: &Sink) -> Result<Rendered> {
        if prompt.message_count == 0 {
            return Ok(Rendered::whole(serde_json::from_slice(prompt.text.bytes())?));
        }
        // SAFETY: C++ keeps that many messages alive throughout the call.
        let messages = unsafe { std::slice::from_raw_parts(prompt.messages, prompt.message_count) };
        self.chat.render(messages, &prompt.tools, &prompt.variables, may_skip, sink)
    }
}

/// Parses JSON. An empty text, which stands for a missing file or field, gives null.
fn parse_optional(text: &Text) -> Result<serde_json::Value> {
    match text.bytes() {
        [] => Ok(serde_json::Value::Null),
        bytes => Ok(serde_json::from_slice(bytes)?),
    }
}

/// Texts are copied several times, and a value of two bytes may take a kilobyte once normalized.
fn parse_within_budget(raw: &Text, sink: &Sink) -> Result<serde_json::Value> {
    const COPIES: usize = 4;
    const VALUE_BYTES: usize = 512;

    // Marks inside strings count too, since a tool call's arguments are JSON in a string.
    let values = raw.bytes().iter().filter(|&&byte| byte == b',' || byte | 0x20 == b'{').count();
    sink.take_memory(COPIES * raw.size + VALUE_BYTES * values)?;
    parse_optional(raw)
}

/// Runs `work`, and turns its error or panic into a status and a sentence.
fn guarded(sink: &Sink, work: impl FnOnce() -> Result<()>) -> Status {
    // The default hook would write a client's text to stderr, past the logger.
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| panic::set_hook(Box::new(|_| {})));
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return Status::Done,
        Ok(Err(Fault::Media)) => return Status::HasMedia,
        Ok(Err(Fault::NoMemory)) => return Status::NoMemory,
        Ok(Err(Fault::TooMuchIsNew)) => return Status::TooMuchIsNew,
        Ok(Err(Fault::Other(cause))) => sink.text(&cause),
        Err(_) => sink.text("the tokenizer library panicked"),
    }
    Status::Failed
}

#[unsafe(no_mangle)]
extern "C" fn shim_new_cache(max_bytes: usize) -> Box<CacheHandle> {
    Box::new(CacheHandle(Arc::new(Cache::new(max_bytes))))
}

#[unsafe(no_mangle)]
extern "C" fn shim_free_cache(_cache: Box<CacheHandle>) {}

#[unsafe(no_mangle)]
extern "C" fn shim_cache_bytes(cache: &CacheHandle) -> usize {
    cache.0.bytes()
}

#[unsafe(no_mangle)]
extern "C" fn shim_resize_cache(cache: &CacheHandle, max_bytes: usize) {
    cache.0.resize(max_bytes);
}

/// Python writes NaN and Infinity into some of these, and the file is only a hint.
fn model_config(files: &Files) -> serde_json::Value {
    parse_optional(&files.model_config).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn shim_vocabulary_key(files: &Files) -> u64 {
    let config = parse_optional(&files.config).unwrap_or_default();
    let settings = vocabulary::settings_for_ids(&config, &model_config(files));
    xxh3_64_with_seed(files.tokenizer.bytes(), xxh3_64(settings.to_string().as_bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn shim_load(
    files: &Files,
    cache: &CacheHandle,
    twin: Option<&Tokenizer>,
    sink: &Sink,
) -> Option<Box<Tokenizer>> {
    let mut loaded = None;
    guarded(sink, || {
        let mut config = parse_optional(&files.config)?;
        let model = model_config(files);
        let encoder = match twin {
            Some(twin) => twin.encoder.clone(),
            None => {
                let file = serde_json::from_slice(files.tokenizer.bytes())?;
                Arc::new(Encoder::new(file, &config, &model, &cache.0)?)
            }
        };
        vocabulary::name_special_tokens(&mut config, &encoder.added_tokens, &model);
        let chat = Chat::new(files, &config, &cache.0)?;
        loaded = Some(Box::new(Tokenizer { encoder, chat }));
        Ok(())
    });
    loaded
}

#[unsafe(no_mangle)]
extern "C" fn shim_free(_tokenizer: Box<Tokenizer>) {}

#[unsafe(no_mangle)]
extern "C" fn shim_render(tokenizer: &Tokenizer, prompt: &Prompt, sink: &Sink) -> Status {
    guarded(sink, || tokenizer.text_of(prompt, false, sink).map(|whole| sink.text(&whole.text)))
}

#[unsafe(no_mangle)]
extern "C" fn shim_encode(
    tokenizer: &Tokenizer,
    prompt: &Prompt,
    sink: &Sink,
    new_bytes: &mut usize,
) -> Status {
    guarded(sink, || {
        let rendered = tokenizer.text_of(prompt, true, sink)?;
        *new_bytes = tokenizer.encoder.encode(rendered, prompt, sink)?;
        Ok(())
    })
}
