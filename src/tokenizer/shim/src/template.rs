//! A compiled chat template, in the Jinja environment that `transformers` sets up.

use std::ffi::CString;
use std::io;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Value, machinery};

use crate::content_format::{self, ContentFormat};
use crate::python;
use crate::source::{plain_jinja, print_without_joining};

const NAME: &str = "chat template";
/// Ends a template that runs away, after about a second.
const MAX_INSTRUCTIONS: u64 = 50_000_000;

pub struct Template {
    environment: Environment<'static>,
    pub content_format: ContentFormat,
    pub knows_developer_role: bool,
}

impl Template {
    pub fn new(source: &str) -> Result<Self, String> {
        Self::compile(&plain_jinja(source)).map_err(|error| error.to_string())
    }

    fn compile(source: &str) -> Result<Self, Error> {
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?;
        let content_format =
            content_format::detect(&machinery::parse(source, NAME, syntax.clone())?);
        let mut environment = python_environment();
        environment.set_syntax(syntax.clone());
        environment.set_fuel(Some(MAX_INSTRUCTIONS));
        environment.add_template_owned(NAME, print_without_joining(source, &syntax))?;
        let knows_developer_role =
            source.contains("\"developer\"") || source.contains("'developer'");
        Ok(Self { environment, content_format, knows_developer_role })
    }

    pub fn render(&self, context: Value, size_hint: usize) -> Result<String, Error> {
        let mut text = BoundedText(Vec::with_capacity(size_hint));
        self.environment.get_template(NAME)?.render_captured_to(context, &mut text)?;
        // SAFETY: the template engine writes only whole strings.
        Ok(unsafe { String::from_utf8_unchecked(text.0) })
    }
}

struct BoundedText(Vec<u8>);

impl io::Write for BoundedText {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > crate::MAX_TEXT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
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
