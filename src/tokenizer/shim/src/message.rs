//! Messages and tools in the shape in which vLLM hands them to a chat template. Key order matters,
//! because templates print these objects as JSON.

use std::fmt;

use minijinja::Value;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value as Json, json};

use crate::content_format::ContentFormat;
use crate::value::Record;
use crate::{Fault, Result};

const BILLING_HEADER: &str = "x-anthropic-billing-header";

/// The usual message, which has a role and a text and needs no change. This copies
/// the text a third as often as `normalize_message`.
pub fn plain_message(raw: &[u8]) -> Option<Value> {
    let mut reader = serde_json::Deserializer::from_slice(raw);
    let (role, content) = reader.deserialize_map(RoleAndContent).ok()??;
    let needs_change = role == "developer" || content.starts_with(BILLING_HEADER);
    let members = [("role".into(), role.into()), ("content".into(), content.into())];
    (!needs_change).then(|| Value::from_object(Record(members.into())))
}

struct RoleAndContent;

impl<'a> Visitor<'a> for RoleAndContent {
    type Value = Option<(String, String)>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a message")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> std::result::Result<Self::Value, M::Error> {
        let (mut role, mut content) = (None, None);
        while let Some(key) = map.next_key()? {
            match key {
                "role" => role = map.next_value()?,
                "content" => content = map.next_value()?,
                _ => return Ok(None),
            }
        }
        Ok(role.zip(content))
    }
}

pub fn normalize_message(message: &Json, format: ContentFormat) -> Result<Json> {
    let role = message["role"].as_str().ok_or("a message has no role")?;
    let mut parts = parts_of(&message["content"])?;
    if role == "system" {
        parts.retain_mut(strip_billing_header);
    }
    let all_text = parts.iter().all(|part| part["type"] == "text");
    let content = match format {
        ContentFormat::String => join_texts(&parts, false).into(),
        ContentFormat::Parts if role == "tool" && all_text => join_texts(&parts, true).into(),
        ContentFormat::Parts => Json::Array(parts),
    };
    let mut out = json!({"role": role});
    out["content"] = content;
    if role == "assistant" {
        add_assistant_fields(message, &mut out)?;
    }
    if let ("tool", Some(id)) = (role, message.get("tool_call_id")) {
        out["tool_call_id"] = id.clone();
    }
    for key in ["name", "task"].into_iter().filter(|&key| message[key].is_string()) {
        out[key] = message[key].clone();
    }
    if role == "developer" {
        out["tools"] = message["tools"].clone();
    }
    Ok(out)
}

pub fn normalize_tool(tool: &Json) -> Json {
    let given = &tool["function"];
    let mut out = json!({"type": "function", "function": {}});
    for key in ["name", "description", "parameters"] {
        out["function"][key] = given[key].clone();
    }
    if !tool["defer_loading"].is_null() {
        out["defer_loading"] = tool["defer_loading"].clone();
    }
    let deferred = first_given([&given["defer_loading"], &tool["defer_loading"]]);
    for (key, value) in [("strict", first_given([&given["strict"]])), ("defer_loading", deferred)] {
        if let Some(value) = value {
            out["function"][key] = value.clone();
        }
    }
    out
}

fn first_given<const N: usize>(values: [&Json; N]) -> Option<&Json> {
    values.into_iter().find(|value| !value.is_null())
}

fn parts_of(content: &Json) -> Result<Vec<Json>> {
    match content {
        Json::Null => Ok(Vec::new()),
        Json::Array(parts) => parts.iter().map(normalize_part).collect(),
        text => Ok(vec![normalize_part(text)?]),
    }
}

fn normalize_part(part: &Json) -> Result<Json> {
    let text = match part["type"].as_str() {
        None if part.is_string() => part,
        Some("text" | "input_text" | "output_text") => &part["text"],
        Some(kind @ ("refusal" | "thinking")) => &part[kind],
        Some("tool_reference") => return Ok(json!({"type": part["type"], "name": part["name"]})),
        _ if part.is_object() => return Err(Fault::Media),
        _ => &Json::Null,
    };
    let mut out = json!({"type": "text", "text": text.as_str().ok_or("a part has no text")?});
    for (key, value) in part.as_object().into_iter().flatten() {
        if !["type", "text", "refusal", "thinking", "closed", "uuid"].contains(&key.as_str()) {
            out[key] = value.clone();
        }
    }
    Ok(out)
}

/// Drops the first line of a part that starts with the header. False if nothing is left.
fn strip_billing_header(part: &mut Json) -> bool {
    let Some(text) = part["text"].as_str().filter(|text| text.starts_with(BILLING_HEADER)) else {
        return true;
    };
    part["text"] = text.split_once('\n').map_or("", |(_, rest)| rest).into();
    part["text"] != ""
}

fn join_texts(parts: &[Json], keep_empty: bool) -> String {
    let texts = parts.iter().filter_map(|part| part["text"].as_str().or(part["name"].as_str()));
    texts.filter(|text| keep_empty || !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn add_assistant_fields(message: &Json, out: &mut Json) -> Result<()> {
    if let Some(calls) = message["tool_calls"].as_array().filter(|calls| !calls.is_empty()) {
        out["tool_calls"] = calls.iter().map(normalize_call).collect::<Result<_>>()?;
    }
    if let Some(reasoning) = first_given([&message["reasoning"], &message["reasoning_content"]]) {
        out["reasoning"] = reasoning.clone();
        out["reasoning_content"] = reasoning.clone();
    }
    Ok(())
}

fn normalize_call(call: &Json) -> Result<Json> {
    let mut function = keys_first(&call["function"], &["arguments", "name"])?;
    let arguments = match &function["arguments"] {
        Json::String(text) => serde_json::from_str(text).unwrap_or_default(),
        given => given.clone(),
    };
    function["arguments"] = if arguments.is_object() { arguments } else { json!({}) };
    let mut out = keys_first(call, &["id", "function", "type"])?;
    out["function"] = function;
    Ok(out)
}

fn keys_first(object: &Json, keys: &[&str]) -> Result<Json> {
    let object = object.as_object().ok_or("a tool call is not a function call")?;
    let leading = keys.iter().filter_map(|&key| object.get_key_value(key));
    let members = leading.chain(object).map(|(key, value)| (key.clone(), value.clone()));
    Ok(members.collect::<Map<_, _>>().into())
}
