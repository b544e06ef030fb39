//! Tokenizers and chat templates behind a C ABI, which `../../shim.h` declares and documents.

mod cache;
mod chat;
mod content_format;
mod encoder;
mod message;
mod python;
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

/// Indentation and loops can make a text far longer than the request that it comes from.
const MAX_TEXT_BYTES: usize = 32 << 20;

enum Fault {
    Media,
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
}

impl Sink {
    fn text(&self, text: &str) {
        (self.take_text)(self.context, text.as_ptr(), text.len());
    }
}

#[repr(C)]
enum Status {
    Done,
    Failed,
    HasMedia,
}

struct CacheHandle(Arc<Cache>);

struct Tokenizer {
    encoder: Encoder,
    chat: Chat,
}

impl Tokenizer {
    fn text_of(&self, prompt: &Prompt) -> Result<String> {
        if prompt.message_count == 0 {
            return Ok(serde_json::from_slice(prompt.text.bytes())?);
        }
        // SAFETY: C++ keeps that many messages alive throughout the call.
        let messages = unsafe { std::slice::from_raw_parts(prompt.messages, prompt.message_count) };
        self.chat.render(messages, &prompt.tools, &prompt.variables)
    }
}

/// Parses JSON. An empty text, which stands for a missing file or field, gives null.
fn parse_optional(text: &Text) -> Result<serde_json::Value> {
    match text.bytes() {
        [] => Ok(serde_json::Value::Null),
        bytes => Ok(serde_json::from_slice(bytes)?),
    }
}

/// Runs `work`, and turns its error or panic into a status and a sentence.
fn guarded(sink: &Sink, work: impl FnOnce() -> Result<()>) -> Status {
    // The default hook would write a client's text to stderr, past the logger.
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| panic::set_hook(Box::new(|_| {})));
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return Status::Done,
        Ok(Err(Fault::Media)) => return Status::HasMedia,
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
extern "C" fn shim_load(files: &Files, cache: &CacheHandle, sink: &Sink) -> Option<Box<Tokenizer>> {
    let mut loaded = None;
    guarded(sink, || {
        let file = serde_json::from_slice(files.tokenizer.bytes())?;
        let mut config = parse_optional(&files.config)?;
        // Python writes NaN and Infinity into some of these, and the file is only a hint.
        let model = parse_optional(&files.model_config).unwrap_or_default();
        vocabulary::name_special_tokens(&mut config, &file, &model);
        let encoder = Encoder::new(file, &config, &model, &cache.0)?;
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
    guarded(sink, || tokenizer.text_of(prompt).map(|text| sink.text(&text)))
}

#[unsafe(no_mangle)]
extern "C" fn shim_encode(
    tokenizer: &Tokenizer,
    prompt: &Prompt,
    sink: &Sink,
    new_bytes: &mut usize,
) -> Status {
    guarded(sink, || {
        let text = tokenizer.text_of(prompt)?;
        let emit = |ids: &[u32]| (sink.take_ids)(sink.context, ids.as_ptr(), ids.len());
        *new_bytes = tokenizer.encoder.encode(&text, prompt.add_special_tokens, emit)?;
        Ok(())
    })
}
