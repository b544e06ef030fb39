//! What a resumable template calls while it renders. It runs a loop in groups of a few messages,
//! and skips a group whose inputs are those of one that the cache holds.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use minijinja::value::{Object, ValueKind, from_args};
use minijinja::{Error, ErrorKind, State, Value};

use crate::cache::Memo;
use crate::conversation::Message;
use crate::loop_inputs::{LoopInputs, Path};

pub const GROUP_ITEMS: usize = 8;
/// Inputs that are larger than this cost more to compare than the group does to render.
const MAX_DESCRIPTION_BYTES: usize = 64 << 10;

/// What a group printed. Its ends stay text, because their ids depend on what is beside them.
pub struct Stretch {
    pub head: String,
    pub ids: Vec<u32>,
    pub tail: String,
    /// The values of `LoopInputs::state` after it.
    pub state: Vec<Value>,
}

/// A group's place in the rendered text.
pub enum Mark {
    Skipped {
        at: usize,
        stretch: Arc<Stretch>,
    },
    /// The stretch of this text belongs in the cache of `loops`.
    New {
        text: Range<usize>,
        loops: Arc<Loops>,
        key: u128,
        state: Vec<Value>,
    },
}

pub struct Loops {
    pub inputs: Vec<LoopInputs>,
    pub stretches: Memo,
}

/// One rendering. The template knows it as `_groups_(number, items)`.
pub struct Session {
    loops: Arc<Loops>,
    pub written: AtomicUsize,
    marks: Mutex<Vec<Mark>>,
}

impl Session {
    pub fn new(loops: &Arc<Loops>) -> Arc<Self> {
        Arc::new(Self { loops: loops.clone(), written: 0.into(), marks: Mutex::default() })
    }

    pub fn take_marks(&self) -> Vec<Mark> {
        std::mem::take(&mut self.marks.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn add(&self, mark: Mark) {
        self.marks.lock().unwrap_or_else(PoisonError::into_inner).push(mark);
    }
}

impl Object for Session {
    fn call(self: &Arc<Self>, state: &mut State, args: &[Value]) -> Result<Value, Error> {
        let (number, items): (usize, &Value) = from_args(args)?;
        let inputs = &self.loops.inputs[number];
        let resolved = |paths: &[Path]| paths.iter().map(|path| resolve(path, state)).collect();
        let mut values = Vec::from(number.to_le_bytes());
        let is_described = inputs.values.iter().all(|p| describe(&resolve(p, state), &mut values));
        let run = Arc::new(Run {
            session: self.clone(),
            number,
            items: items.try_iter()?.collect(),
            values: is_described.then(|| self.loops.stretches.key(&values)),
            thresholds: resolved(&inputs.thresholds),
            neighbours: resolved(&inputs.neighbours),
        });
        // The first item stands alone: `list[loop.index0 - 1]` is the last one there, which changes.
        let starts = [0].into_iter().chain((1..run.items.len()).step_by(GROUP_ITEMS));
        let groups = starts.map(|start| {
            let end = run.items.len().min(if start == 0 { 1 } else { start + GROUP_ITEMS });
            Value::from_object(Group {
                run: run.clone(),
                range: start..end,
                found: OnceLock::new(),
            })
        });
        Ok(groups.collect())
    }
}

/// One pass over a loop.
struct Run {
    session: Arc<Session>,
    number: usize,
    items: Vec<Value>,
    /// The hash of `LoopInputs::values`. None if one of them cannot be compared.
    values: Option<u128>,
    thresholds: Vec<Value>,
    neighbours: Vec<Value>,
}

struct Group {
    run: Arc<Run>,
    range: Range<usize>,
    found: OnceLock<Found>,
}

enum Found {
    Stretch(Arc<Stretch>),
    Nothing { key: u128, start: usize },
}

impl Group {
    fn state(&self, state: &State) -> Vec<Value> {
        let paths = &self.run.session.loops.inputs[self.run.number].state;
        paths.iter().map(|path| resolve(path, state)).collect()
    }

    /// None for the groups at the two ends, and if an input cannot be compared.
    fn key(&self, state: &State) -> Option<u128> {
        let (run, start) = (&self.run, self.range.start);
        let around = start.checked_sub(1)?..self.range.end + 1;
        let mut out = Vec::with_capacity(512);
        out.extend(run.values?.to_le_bytes());
        out.extend(start.to_le_bytes());
        for item in run.items.get(around.clone())? {
            out.extend(Message::identity_of(item)?.to_le_bytes());
        }
        for threshold in &run.thresholds {
            let place = i128::from(threshold.as_i64().filter(|_| threshold.is_integer())?);
            // Any number that is well before the group, or well after it, compares the same.
            out.push((place - start as i128 + 1).clamp(0, GROUP_ITEMS as i128 + 2) as u8);
        }
        let neighbours = run.neighbours.iter().flat_map(|list| {
            around.clone().map(|index| list.get_item_by_index(index).unwrap_or_default())
        });
        let is_described = neighbours.chain(self.state(state)).all(|v| describe(&v, &mut out));
        is_described.then(|| run.session.loops.stretches.key(&out))
    }

    fn is_new(&self, state: &State) -> bool {
        let session = &self.run.session;
        let Some(key) = self.key(state) else { return true };
        let at = session.written.load(Relaxed);
        let Some(stretch) = session.loops.stretches.stretch(key) else {
            self.found.get_or_init(|| Found::Nothing { key, start: at });
            return true;
        };
        self.found.get_or_init(|| Found::Stretch(stretch.clone()));
        self.run.items[self.range.clone()].iter().for_each(Message::mark_as_rendered);
        session.add(Mark::Skipped { at, stretch });
        false
    }

    fn end(&self, state: &State) {
        let Some(&Found::Nothing { key, start }) = self.found.get() else { return };
        let state = self.state(state);
        // An object could be changed after it has been kept.
        if state.iter().all(|value| value.as_object().is_none()) {
            let text = start..self.run.session.written.load(Relaxed);
            let loops = self.run.session.loops.clone();
            self.run.session.add(Mark::New { text, loops, key, state });
        }
    }

    fn item(&self, index: usize) -> Value {
        let position = Value::from_object(Position { run: self.run.clone(), index });
        Value::from(vec![position, self.run.items[index].clone()])
    }
}

impl Object for Group {
    fn call_method(
        self: &Arc<Self>,
        state: &mut State,
        name: &str,
        args: &[Value],
    ) -> Result<Value, Error> {
        match (name, self.found.get()) {
            ("is_new", _) => Ok(self.is_new(state).into()),
            ("items", _) => Ok(self.range.clone().map(|index| self.item(index)).collect()),
            ("end", _) => {
                self.end(state);
                Ok(Value::UNDEFINED)
            }
            ("state", Some(Found::Stretch(stretch))) => {
                Ok(stretch.state[from_args::<(usize,)>(args)?.0].clone())
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}

/// Stands in for `loop`.
struct Position {
    run: Arc<Run>,
    index: usize,
}

impl Object for Position {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (items, index) = (&self.run.items, self.index);
        match key.as_str()? {
            "index0" => Some(index.into()),
            "index" => Some((index + 1).into()),
            "first" => Some((index == 0).into()),
            "last" => Some((index + 1 == items.len()).into()),
            "previtem" => items.get(index.checked_sub(1)?).cloned(),
            "nextitem" => items.get(index + 1).cloned(),
            _ => None,
        }
    }
}

macro_rules! debug_by_name {
    ($($object:ty),*) => {$(
        impl std::fmt::Debug for $object {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str(stringify!($object))
            }
        }
    )*};
}
debug_by_name!(Session, Group, Position);

fn resolve(path: &Path, state: &State) -> Value {
    let variable = state.lookup(&path.variable).unwrap_or_default();
    path.keys.iter().fold(variable, |value, key| {
        if value.is_undefined() { value } else { value.get_item(key).unwrap_or_default() }
    })
}

/// Appends bytes that only an equal value gives. False if there are none.
fn describe(value: &Value, out: &mut Vec<u8>) -> bool {
    let Some(identity) = Message::identity_of(value) else { return describe_data(value, out, 0) };
    out.push(u8::MAX);
    out.extend(identity.to_le_bytes());
    true
}

fn describe_data(value: &Value, out: &mut Vec<u8>, depth: usize) -> bool {
    const MAX_DEPTH: usize = 16;
    // A list of messages grows with each turn, so no later one would find the group.
    if out.len() > MAX_DESCRIPTION_BYTES
        || depth > MAX_DEPTH
        || Message::identity_of(value).is_some()
    {
        return false;
    }
    let mut add_text = |text: &str| {
        out.push(value.kind() as u8);
        out.extend(text.len().to_le_bytes());
        out.extend(text.as_bytes());
    };
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => add_text(""),
        ValueKind::Bool | ValueKind::Number => add_text(&value.to_string()),
        ValueKind::String => add_text(value.as_str().unwrap_or_default()),
        kind @ (ValueKind::Seq | ValueKind::Iterable | ValueKind::Map) => {
            let (Some(length), Ok(mut items)) = (value.len(), value.try_iter()) else {
                return false;
            };
            add_text(&length.to_string());
            return items.all(|item| {
                describe_data(&item, out, depth + 1)
                    && (kind != ValueKind::Map
                        || describe_data(
                            &value.get_item(&item).unwrap_or_default(),
                            out,
                            depth + 1,
                        ))
            });
        }
        _ => return false,
    }
    true
}
