//! A chat to its text, by the template and the variables that vLLM would choose.

use std::sync::Arc;

use minijinja::Value;
use serde_json::{Value as Json, json};

use crate::cache::{Cache, Memo};
use crate::message::{normalize_message, normalize_tool};
use crate::python;
use crate::template::Template;
use crate::value::{heap_bytes, to_value};
use crate::{Files, Result, Text, parse_optional};

/// Marks where the final message ends, for `continue_final_message`. The space shows whether the
/// template trims.
const END_MARK: &str = "CONTINUE_FINAL_MESSAGE_TAG ";

pub struct Chat {
    plain: Variant,
    with_tools: Variant,
    special_tokens: Vec<(String, Value)>,
    tools: Memo,
}

/// A template, or why there is none. That is no reason to refuse a tokenizer: it still serves text.
struct Variant {
    template: std::result::Result<Template, String>,
    messages: Memo,
}

impl Chat {
    pub fn new(files: &Files, config: &Json, cache: &Arc<Cache>) -> Result<Self> {
        let file = |text: &Text| {
            (text.size > 0).then(|| String::from_utf8_lossy(text.bytes()).into_owned())
        };
        let processor = named_template(&parse_optional(&files.processor_template)?, "default");
        let default = file(&files.template).or_else(|| named_template(config, "default"));
        let tool_use = file(&files.tool_template).or_else(|| named_template(config, "tool_use"));
        let variant = |source: Option<String>| Variant {
            template: file(&files.forced_template)
                .or(source)
                .ok_or_else(|| "the model has no chat template".to_string())
                .and_then(|source| Template::new(&source)),
            messages: Memo::new(cache),
        };
        let fallback = parse_optional(&files.special_tokens)?;
        Ok(Self {
            plain: variant(processor.or(default.clone())),
            with_tools: variant(tool_use.or(default)),
            special_tokens: [&fallback, config].into_iter().flat_map(special_tokens).collect(),
            tools: Memo::new(cache),
        })
    }

    pub fn render(&self, messages: &[Text], tools: &Text, variables: &Text) -> Result<String> {
        let variant = if tools.size == 0 { &self.plain } else { &self.with_tools };
        let template = variant.template.as_ref()?;
        let variables = parse_optional(variables)?;
        let left_open = variables["continue_final_message"] == true;

        let mut conversation = Vec::with_capacity(messages.len());
        for (index, raw) in messages.iter().enumerate() {
            let normalized = || normalize_message(&parse_optional(raw)?, template.content_format);
            conversation.push(if left_open && index + 1 == messages.len() {
                to_value(&mark_end(normalized()?)?)
            } else {
                remembered(&variant.messages, raw, normalized)?
            });
        }
        if !template.knows_developer_role && conversation.iter().any(|m| has_role(m, "developer")) {
            conversation = developer_as_system(conversation)?;
        }

        let mut context = self.special_tokens.clone();
        context.push(("documents".into(), Value::from(())));
        let given = variables.as_object().into_iter().flatten();
        context.extend(given.map(|(name, value)| (name.clone(), to_value(value))));
        context.push(("tools".into(), self.tools_of(tools)?));
        context.push(("messages".into(), conversation.into()));
        let size_hint = messages.iter().map(|raw| raw.size + 64).sum::<usize>() + 2 * tools.size;
        let text = template.render(Value::from_pairs(context), size_hint)?;
        if left_open { cut_at_mark(text) } else { Ok(text) }
    }

    fn tools_of(&self, raw: &Text) -> Result<Value> {
        remembered(&self.tools, raw, || {
            let given = parse_optional(raw)?;
            Ok(given.as_array().map_or(Json::Null, |all| all.iter().map(normalize_tool).collect()))
        })
    }
}

fn remembered(memo: &Memo, raw: &Text, read: impl FnOnce() -> Result<Json>) -> Result<Value> {
    memo.value(raw.bytes(), || {
        let json = read()?;
        Ok((to_value(&json), heap_bytes(&json)))
    })
}

/// `chat_template` is one text, which is the default, or a list of named ones.
fn named_template(config: &Json, name: &str) -> Option<String> {
    let found = match &config["chat_template"] {
        Json::Array(all) => &all.iter().find(|entry| entry["name"] == name)?["template"],
        only if name == "default" => only,
        _ => return None,
    };
    found.as_str().map(String::from)
}

fn special_tokens(config: &Json) -> impl Iterator<Item = (String, Value)> {
    let members = [config, &config["extra_special_tokens"]].into_iter().filter_map(Json::as_object);
    members.flatten().filter(|(name, _)| name.ends_with("_token")).filter_map(|(name, token)| {
        Some((name.clone(), token.as_str().or(token["content"].as_str())?.into()))
    })
}

fn attribute(value: &Value, name: &str) -> Value {
    value.get_attr(name).unwrap_or_default()
}

fn has_role(message: &Value, role: &str) -> bool {
    attribute(message, "role").as_str() == Some(role)
}

/// Developer messages become system messages, which merge into one unless there is only a first.
fn developer_as_system(mut conversation: Vec<Value>) -> Result<Vec<Value>> {
    let instructs = |message: &Value| has_role(message, "system") || has_role(message, "developer");
    if !conversation[1..].iter().any(instructs) {
        let first = conversation[0].clone();
        let keys = first.try_iter()?.filter(|key| key.as_str() != Some("tools"));
        conversation[0] = Value::from_pairs(keys.map(|key| match key.as_str() {
            Some("role") => (key, Value::from("system")),
            _ => (key.clone(), first.get_item(&key).unwrap_or_default()),
        }));
        return Ok(conversation);
    }
    let mut texts = Vec::new();
    for message in conversation.extract_if(.., |message| instructs(message)) {
        let content = attribute(&message, "content");
        texts.push(match content.as_str() {
            Some(text) => text.to_string(),
            None => {
                let parts = content.try_iter()?.map(|part| attribute(&part, "text").to_string());
                parts.collect::<Vec<_>>().join("\n")
            }
        });
    }
    texts.retain(|text| !text.is_empty());
    conversation.insert(0, to_value(&json!({"role": "system", "content": texts.join("\n\n")})));
    Ok(conversation)
}

fn mark_end(mut message: Json) -> Result<Json> {
    let last_text = match &mut message["content"] {
        Json::Array(parts) => parts.iter_mut().rev().find_map(|part| part.get_mut("text")),
        text => Some(text),
    };
    let Some(Json::String(text)) = last_text else {
        return Err("the final message has no text to continue".into());
    };
    text.push_str(END_MARK);
    Ok(message)
}

fn cut_at_mark(mut text: String) -> Result<String> {
    let mut end = text.rfind(END_MARK.trim_end()).ok_or("the template drops the final message")?;
    if !text[end..].starts_with(END_MARK) {
        end = text[..end].trim_end_matches(python::is_space).len();
    }
    text.truncate(end);
    Ok(text)
}
