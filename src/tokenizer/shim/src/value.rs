//! JSON as the values that a template reads.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object};
use serde_json::Value as Json;

const MAX_RECORD_MEMBERS: usize = 8;

/// A small object, such as a message. Scanning its keys is quicker than hashing one.
#[derive(Debug)]
pub struct Record(pub Box<[(Value, Value)]>);

impl Object for Record {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        self.0.iter().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value.clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.iter().map(|(key, _)| key.clone()).collect())
    }
}

pub fn to_value(json: &Json) -> Value {
    match json {
        Json::Null => Value::from(()),
        Json::Bool(flag) => Value::from(*flag),
        Json::Number(number) => {
            let integer = number.as_i64().map(Value::from).or(number.as_u64().map(Value::from));
            integer.unwrap_or_else(|| number.as_f64().into())
        }
        Json::String(text) => Value::from(text),
        Json::Array(items) => items.iter().map(to_value).collect(),
        Json::Object(members) => {
            let pairs = members.iter().map(|(key, value)| (Value::from(key), to_value(value)));
            if members.len() <= MAX_RECORD_MEMBERS {
                Value::from_object(Record(pairs.collect()))
            } else {
                Value::from_pairs(pairs)
            }
        }
    }
}

/// About what `to_value(json)` takes.
pub fn heap_bytes(json: &Json) -> usize {
    32 + match json {
        Json::String(text) => text.len(),
        Json::Array(items) => 64 + items.iter().map(heap_bytes).sum::<usize>(),
        Json::Object(members) => {
            192 + members.iter().map(|(k, v)| 48 + k.len() + heap_bytes(v)).sum::<usize>()
        }
        _ => 0,
    }
}
