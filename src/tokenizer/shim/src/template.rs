//! A compiled chat template, in the Jinja environment that `transformers` sets up.

use std::ffi::CString;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Object, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value, machinery};

use crate::cache::{Cache, Memo};
use crate::content_format::{self, ContentFormat};
use crate::groups::{Loops, Mark, Session};
use crate::python;
use crate::resumable::resumable;
use crate::source::{plain_jinja, print_without_joining};

const NAME: &str = "chat template";
const RESUMABLE: &str = "chat template of a long chat";
/// Ends a template that runs away, after about a second.
const MAX_INSTRUCTIONS: u64 = 50_000_000;

/// What a template reads by name.
#[derive(Debug)]
pub struct Context {
    pub messages: Value,
    pub tools: Value,
    pub groups: Option<Value>,
    pub others: Value,
}

impl Object for Context {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        match name {
            "messages" => Some(self.messages.clone()),
            "tools" => Some(self.tools.clone()),
            "_groups_" => self.groups.clone(),
            _ => self.others.as_object()?.get_value_by_str(name),
        }
    }
}

pub struct Rendered {
    pub text: String,
    /// In the text's order.
    pub marks: Vec<Mark>,
}

impl Rendered {
    pub fn whole(text: String) -> Self {
        Self { text, marks: Vec::new() }
    }
}

pub struct Template {
    environment: Environment<'static>,
    /// None if the template has no loop that can skip messages.
    pub loops: Option<Arc<Loops>>,
    pub content_format: ContentFormat,
    pub knows_developer_role: bool,
}

impl Template {
    pub fn new(source: &str, cache: &Arc<Cache>) -> Result<Self, String> {
        Self::compile(&plain_jinja(source), cache).map_err(|error| error.to_string())
    }

    fn compile(source: &str, cache: &Arc<Cache>) -> Result<Self, Error> {
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?;
        let content_format =
            content_format::detect(&machinery::parse(source, NAME, syntax.clone())?);
        let mut environment = python_environment();
        environment.set_syntax(syntax.clone());
        environment.set_fuel(Some(MAX_INSTRUCTIONS));
        let plain = print_without_joining(source, &syntax);
        let mut loops = None;
        if let Some((rewritten, inputs)) = resumable(&plain, &syntax) {
            environment.add_template_owned(RESUMABLE, rewritten)?;
            loops = Some(Arc::new(Loops { inputs, stretches: Memo::new(cache) }));
        }
        environment.add_template_owned(NAME, plain)?;
        let knows_developer_role =
            source.contains("\"developer\"") || source.contains("'developer'");
        Ok(Self { environment, loops, content_format, knows_developer_role })
    }

    pub fn render(&self, context: Context, size_hint: usize) -> Result<String, Error> {
        self.write(NAME, context, BoundedText(Vec::with_capacity(size_hint), &0.into()))
    }

    /// Leaves out the groups of messages that the cache holds.
    pub fn resume(&self, loops: &Arc<Loops>, mut context: Context) -> Result<Rendered, Error> {
        const USUAL_BYTES: usize = 32 << 10;

        let session = Session::new(loops);
        context.groups = Some(Value::from_dyn_object(session.clone()));
        let text = BoundedText(Vec::with_capacity(USUAL_BYTES), &session.written);
        Ok(Rendered { text: self.write(RESUMABLE, context, text)?, marks: session.take_marks() })
    }

    fn write(&self, name: &str, context: Context, mut text: BoundedText) -> Result<String, Error> {
        let template = self.environment.get_template(name)?;
        template.render_captured_to(Value::from_object(context), &mut text)?;
        // SAFETY: the template engine writes only whole strings.
        Ok(unsafe { String::from_utf8_unchecked(text.0) })
    }
}

/// Also keeps its length where the template's objects can read it.
struct BoundedText<'a>(Vec<u8>, &'a AtomicUsize);

impl io::Write for BoundedText<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > crate::MAX_TEXT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.1.store(self.0.len() + bytes.len(), Relaxed);
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn python_environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_formatter(|out, _, value| {
        Ok(match value.as_str() {
            Some(text) => out.write_str(text),
            None => out.write_str(&python::str(value)),
        }?)
    });
    environment.add_filter("tojson", python::to_json);
    environment.add_filter("string", as_string);
    environment.add_filter("trim", trim);
    environment.add_test("iterable", is_collection);
    environment.add_test("sequence", is_collection);
    environment.add_function("raise_exception", |message: String| -> Result<Value, Error> {
        Err(Error::new(ErrorKind::InvalidOperation, message))
    });
    environment.add_function("strftime_now", strftime_now);
    environment
}

fn as_string(value: &Value) -> Value {
    if value.kind() == ValueKind::String { value.clone() } else { python::str(value).into() }
}

fn trim(value: &Value, characters: Option<&str>) -> Value {
    let value = as_string(value);
    let text = value.as_str().unwrap_or_default();
    let trimmed =
        text.trim_matches(|c| characters.map_or(python::is_space(c), |all| all.contains(c)));
    if trimmed.len() == text.len() { value.clone() } else { trimmed.into() }
}

fn is_collection(value: &Value) -> bool {
    use ValueKind::{Iterable, Map, Seq, String, Undefined};
    matches!(value.kind(), Iterable | Map | Seq | String | Undefined)
}

fn strftime_now(format: &str) -> String {
    let format = CString::new(format).unwrap_or_default();
    let mut text = [0u8; 256];
    // SAFETY: a zeroed `tm` is valid, and strftime is told the buffer's size.
    let size = unsafe {
        let mut local = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut local);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &local)
    };
    String::from_utf8_lossy(&text[..size]).into_owned()
}
